"""Find, measure and classify sources in radio-telescope cubes and images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from radiosift.errors import InputError
from radiosift.version import __version__

if TYPE_CHECKING:
    from radiosift.api.classify import classify
    from radiosift.api.epochs import light_curves
    from radiosift.api.exporting import export
    from radiosift.api.find import find
    from radiosift.api.loading import load
    from radiosift.api.result import Result
    from radiosift.api.step_results import Detections, NoiseEstimate
    from radiosift.api.steps import detect_sources, estimate_noise, measure_sources
    from radiosift.core.cube import Cube
    from radiosift.core.quality import Quality
    from radiosift.evaluate.completeness import completeness
    from radiosift.evaluate.scoring import score
    from radiosift.evaluate.study import study
    from radiosift.evaluate.validation import validate
    from radiosift.imaging import image
    from radiosift.io.compressing import compress
    from radiosift.io.extracting import extract
    from radiosift.io.opening import open_cube
    from radiosift.products.light_curves import LightCurves
    from radiosift.ranking import Ranking, rank
    from radiosift.simulate.named import mock
    from radiosift.survey.matching import match
    from radiosift.survey.merging import merge
    from radiosift.training.classifier.train import train_classifier
    from radiosift.training.recipe import train_finder

__all__ = [
    "Cube",
    "Detections",
    "InputError",
    "LightCurves",
    "NoiseEstimate",
    "Quality",
    "Ranking",
    "Result",
    "__version__",
    "classify",
    "completeness",
    "compress",
    "detect_sources",
    "estimate_noise",
    "export",
    "extract",
    "find",
    "image",
    "light_curves",
    "load",
    "match",
    "measure_sources",
    "merge",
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
    "Cube": "core.cube",
    "Detections": "api.step_results",
    "LightCurves": "products.light_curves",
    "NoiseEstimate": "api.step_results",
    "Quality": "core.quality",
    "Ranking": "ranking",
    "Result": "api.result",
    "classify": "api.classify",
    "completeness": "evaluate.completeness",
    "compress": "io.compressing",
    "detect_sources": "api.steps",
    "estimate_noise": "api.steps",
    "export": "api.exporting",
    "extract": "io.extracting",
    "find": "api.find",
    "image": "imaging",
    "light_curves": "api.epochs",
    "load": "api.loading",
    "match": "survey.matching",
    "merge": "survey.merging",
    "measure_sources": "api.steps",
    "mock": "simulate.named",
    "open_cube": "io.opening",
    "rank": "ranking",
    "score": "evaluate.scoring",
    "study": "evaluate.study",
    "train_classifier": "training.classifier.train",
    "train_finder": "training.recipe",
    "validate": "evaluate.validation",
}


def __getattr__(name: str) -> Any:
    if name == "bdsf":
        return import_module("radiosift.bdsf")
    if name not in _HOMES:
        raise AttributeError(f"module 'radiosift' has no attribute {name!r}")
    return getattr(import_module(f"radiosift.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
