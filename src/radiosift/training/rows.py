"""Training examples as arrays that share their first axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from radiosift.io.destination import staged


@dataclass(frozen=True)
class ExampleRows:
    """Every field of a subclass is an array with a row for each example. Its last is small."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def batches(self, size: int) -> Iterator[Self]:
        return (self[start : start + size] for start in range(0, len(self), size))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def save(self, path: Path) -> None:
        with staged(path, True) as partial, partial.open("wb") as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, paths: Sequence[Path]) -> Self:
        """Join saved sets without holding two copies of them."""
        starts, joined = [0], {}
        for path in paths:
            with np.load(path) as saved:
                starts.append(starts[-1] + len(saved[fields(cls)[-1].name]))
        for path, start in zip(paths, starts, strict=False):
            with np.load(path) as saved:
                for name, values in saved.items():
                    if name not in joined:
                        joined[name] = np.empty((starts[-1], *values.shape[1:]), values.dtype)
                    joined[name][start : start + len(values)] = values
        return cls(**joined)
