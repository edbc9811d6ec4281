"""What a reader says of the repairs that it made."""


class Caution(str):
    """A repair that had to guess, so that it may change a result."""

    __slots__ = ()


class Omission(Caution):
    """Part of the file that was left out, and how to choose it."""

    __slots__ = ()


def other_images(taken: str, others: list[str], cure: str) -> list[str]:
    """Say that a file's other images were left out, if it has any."""
    listed = ", ".join(others[:10]) + f" and {len(others) - 10} more" * (len(others) > 10)
    return [Omission(f"images: took {taken}, and left out {listed}; {cure}")] * bool(others)
