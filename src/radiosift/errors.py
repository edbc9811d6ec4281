"""The error that users are meant to see."""


class InputError(ValueError):
    """A file or option that cannot be used. The message gives the cause and the cure."""
