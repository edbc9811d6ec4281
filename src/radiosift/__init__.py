"""Find, measure and classify sources in radio-telescope cubes and images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from radiosift.errors import InputError
from radiosift.version import __version__

if TYPE_CHECKING:
    from radiosift.cube import Cube
    from radiosift.evaluate.completeness import completeness
    from radiosift.evaluate.scoring import score
    from radiosift.evaluate.study import study
    from radiosift.evaluate.validation import validate
    from radiosift.imaging import image
    from radiosift.io import open_cube
    from radiosift.io.compressing import compress
    from radiosift.io.extracting import extract
    from radiosift.morphology.ranking import Ranking, rank
    from radiosift.pipeline import Result, find
    from radiosift.pipeline.classifying import classify
    from radiosift.simulate.named import mock
    from radiosift.source import Quality
    from radiosift.training.classifier import train_classifier
    from radiosift.training.recipe import train_finder

__all__ = [
    "Cube",
    "InputError",
    "Quality",
    "Ranking",
    "Result",
    "__version__",
    "classify",
    "completeness",
    "compress",
    "extract",
    "find",
    "image",
    "mock",
    "open_cube",
    "rank",
    "score",
    "study",
    "train_classifier",
    "train_finder",
    "validate",
]

# astropy takes half a second to import, which `radiosift --help` should not pay.
_HOMES = {
    "Cube": "cube",
    "Quality": "source",
    "Ranking": "morphology.ranking",
    "Result": "pipeline",
    "classify": "pipeline.classifying",
    "rank": "morphology.ranking",
    "completeness": "evaluate.completeness",
    "compress": "io.compressing",
    "extract": "io.extracting",
    "image": "imaging",
    "find": "pipeline",
    "open_cube": "io",
    "mock": "simulate.named",
    "score": "evaluate.scoring",
    "study": "evaluate.study",
    "validate": "evaluate.validation",
    "train_finder": "training.recipe",
    "train_classifier": "training.classifier",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'radiosift' has no attribute {name!r}")
    return getattr(import_module(f"radiosift.{_HOMES[name]}"), name)
