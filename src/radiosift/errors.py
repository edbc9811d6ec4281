"""The error that users are meant to see."""


class InputError(ValueError):
    """A file or option that cannot be used. The message gives the cause and the cure."""


def missing_extra(job: str, package: str, extra: str) -> InputError:
    """pip adds the extra to the radiosift that is installed, wherever that came from."""
    return InputError(
        f"{job} needs {package}, which is not installed. Run: pip install 'radiosift[{extra}]'"
    )
