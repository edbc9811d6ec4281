"""Joins the stages."""

from radiosift.pipeline.finding import find
from radiosift.pipeline.result import Result

__all__ = ["Result", "find"]
