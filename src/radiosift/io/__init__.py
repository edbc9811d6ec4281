"""Readers. Header keywords are seen here and nowhere else."""

from radiosift.io.opening import open_cube

__all__ = ["open_cube"]
