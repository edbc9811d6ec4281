"""The libraries of the `image` extra."""

from importlib import import_module
from typing import Any

from radiosift.errors import InputError


def load(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"the library {module.partition('.')[0]} is missing. "
            "Install the extra: pip install 'radiosift[image]'."
        ) from None
