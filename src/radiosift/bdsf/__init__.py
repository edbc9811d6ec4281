"""The calls that pipelines make of PyBDSF, answered by radiosift's own search.

Write ``from radiosift import bdsf`` in place of ``import bdsf``.
"""

import os
from typing import Any

from radiosift.bdsf import image
from radiosift.bdsf.options import Options
from radiosift.bdsf.search import search
from radiosift.version import __version__

__all__ = ["__version__", "image", "process_image"]


def process_image(input: str | os.PathLike[str] | dict[str, Any], **options: Any) -> image.Image:
    """Find the sources in an image, and return an object that writes PyBDSF's lists and maps.

    Parameters
    ----------
    input : path or dict
        An image in any format that `open_cube` reads, or options that include its `filename`.
    **options
        PyBDSF's options. Those that only tune its method are logged and have no effect. Those that
        ask for something that radiosift cannot do raise InputError.
    """
    given = (input if isinstance(input, dict) else {"filename": input}) | options
    parsed = Options.parse(given)
    return image.Image(parsed, *search(parsed))
