"""Results that can say what they are."""

from abc import ABC, abstractmethod


class Summary(ABC):
    """`print` gives what the command line would show."""

    @abstractmethod
    def lines(self) -> list[str]: ...

    def __str__(self) -> str:
        return "\n".join(self.lines())
