"""The error that users are meant to see."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """A file or option that cannot be used. The message gives the cause and the cure."""


class MissingExtraError(InputError):
    """An optional package is not installed. No file is at fault."""


def missing_extra(job: str, package: str, extra: str) -> MissingExtraError:
    """pip adds the extra to the radiosift that is installed, wherever that came from."""
    return MissingExtraError(
        f"{job} needs {package}, which is not installed. Run: pip install 'radiosift[{extra}]'"
    )


def import_extra(module: str, extra: str, job: str) -> ModuleType:
    """Import a module that comes with an extra, or say which extra `job` needs."""
    try:
        return import_module(module)
    except ImportError:
        raise missing_extra(job, module.partition(".")[0], extra) from None
