"""What a reader says of the repairs that it made."""


class Caution(str):
    """A repair that had to guess, so that it may change a result."""

    __slots__ = ()
