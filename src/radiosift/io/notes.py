"""What a reader says of the repairs that it made."""


class Doubt(str):
    """A repair that had to guess, so that it may change a result."""

    __slots__ = ()
