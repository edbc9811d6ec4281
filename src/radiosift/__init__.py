"""Find and measure sources in radio-telescope cubes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from radiosift.errors import InputError
from radiosift.version import __version__

if TYPE_CHECKING:
    from radiosift.cube import Cube
    from radiosift.evaluate.completeness import completeness
    from radiosift.imaging import image
    from radiosift.io import open_cube
    from radiosift.io.compressing import compress
    from radiosift.io.extracting import extract
    from radiosift.pipeline import Result, find
    from radiosift.source import Quality

__all__ = [
    "Cube",
    "InputError",
    "Quality",
    "Result",
    "__version__",
    "completeness",
    "compress",
    "extract",
    "find",
    "image",
    "open_cube",
]

# astropy takes half a second to import, which `radiosift --help` should not pay.
_HOMES = {
    "Cube": "cube",
    "Quality": "source",
    "Result": "pipeline",
    "completeness": "evaluate.completeness",
    "compress": "io.compressing",
    "extract": "io.extracting",
    "image": "imaging",
    "find": "pipeline",
    "open_cube": "io",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'radiosift' has no attribute {name!r}")
    return getattr(import_module(f"radiosift.{_HOMES[name]}"), name)
