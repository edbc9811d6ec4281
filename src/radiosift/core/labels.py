"""A mask of source ids, held as runs of voxels so that its size follows its sources."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from radiosift.core.neighbours import chained, neighbours, ranges
from radiosift.core.windows import Window, lengths, whole, widened, within

LABEL_RUN = np.dtype([(name, np.int32) for name in ("z", "y", "x", "length", "label")])
"""Voxels that follow each other along x, and have one label."""

Mask = tuple[Window, np.ndarray]
"""A bounding box, and which of its voxels are a source's."""

LONGEST_REACH = 8
"""The most that `Labels.split` takes."""

_VOXELS_AT_ONCE, _RUNS_AT_ONCE = 2**20, 2**17


def runs_of(values: np.ndarray, corner: Sequence[int] = (0, 0, 0)) -> np.ndarray:
    """Turn (z, y, x) labels, which are 0 outside the sources, into LABEL_RUN records."""
    changes = values[..., 1:] != values[..., :-1]
    first, last = values != 0, values != 0
    first[..., 1:] &= changes
    last[..., :-1] &= changes
    starts = np.flatnonzero(first)
    places = np.unravel_index(starts, values.shape)
    runs = np.empty(len(starts), LABEL_RUN)
    runs["z"], runs["y"], runs["x"] = np.add(places, np.reshape(corner, (3, 1)))
    runs["length"], runs["label"] = np.flatnonzero(last) + 1 - starts, values[places]
    return runs


def uncovered(masks: Sequence[Mask]) -> Iterator[np.ndarray]:
    """Give each mask without the voxels of any earlier one; as the same array if it loses none."""
    ends = np.reshape([[(p.start, p.stop) for p in each[::-1]] for each, _ in masks], (-1, 3, 2))
    sides = ends[..., 1] - ends[..., 0]
    # Two boxes that meet are within the larger one's length of each other.
    pairs = neighbours(ends.mean(axis=2), sides[:, :2].max(axis=1), sides[:, 2].max(initial=0))
    meet = np.all(np.max(ends[pairs, :, 0], axis=0) < np.min(ends[pairs, :, 1], axis=0), axis=1)
    earlier: dict[int, set[int]] = {}
    for first, second in np.sort(pairs, axis=0)[:, meet].T.tolist():
        earlier.setdefault(second, set()).add(first)
    for number, (window, mask) in enumerate(masks):
        left = mask
        for box, other in map(masks.__getitem__, earlier.get(number, ())):
            shared = widened(window, (0, 0, 0), box)
            if (taken := left[within(shared, window)] & other[within(shared, box)]).any():
                left = left.copy()
                left[within(shared, window)] ^= taken
        yield left


@dataclass(frozen=True, eq=False)
class Labels:
    """The LABEL_RUN records of a (channel, y, x) grid, in the order of its voxels."""

    shape: tuple[int, int, int]
    runs: np.ndarray

    @classmethod
    def joined(cls, shape: tuple[int, int, int], parts: Iterable[np.ndarray]) -> Self:
        """From runs in any order, which do not overlap."""
        runs = np.concatenate([np.zeros(0, LABEL_RUN), *parts])
        return cls(shape, runs[np.lexsort((runs["x"], runs["y"], runs["z"]))])

    @classmethod
    def painted(cls, shape: tuple[int, int, int], masks: Sequence[Mask]) -> Self:
        """Number masks from 1. Where they overlap, the earlier one wins."""
        parts = []
        for label, ((window, _), mask) in enumerate(zip(masks, uncovered(masks), strict=True), 1):
            parts.append(runs_of(mask, [part.start for part in window]))
            parts[-1]["label"] = label
        return cls.joined(shape, parts)

    @cached_property
    def ids(self) -> np.ndarray:
        """The labels, in ascending order. The methods below count rows along these."""
        return np.unique(self.runs["label"]).astype(int)

    @cached_property
    def rows(self) -> np.ndarray:
        """Each run's place in `ids`."""
        return np.searchsorted(self.ids, self.runs["label"]).astype(np.int32)

    def runs_in(self, row: int) -> np.ndarray:
        order, starts = self._by_row
        return np.asarray(self.runs[order[starts[row] : starts[row + 1]]])

    @cached_property
    def _by_row(self) -> tuple[np.ndarray, np.ndarray]:
        return np.argsort(self.rows, kind="stable"), np.r_[0, np.cumsum(np.bincount(self.rows))]

    @cached_property
    def bounds(self) -> np.ndarray:
        """Shape (2, row, 3): the first and the last (x, y, z) of each bounding box."""
        first = np.column_stack([self.runs[axis] for axis in "xyz"])
        bounds = np.zeros((2, len(self.ids), 3), int)
        bounds[0] = self.shape[::-1]
        np.minimum.at(bounds[0], self.rows, first)
        first[:, 0] += self.runs["length"] - 1
        np.maximum.at(bounds[1], self.rows, first)
        return bounds

    def mask(self, row: int) -> Mask:
        x, y, z = map(slice, self.bounds[0, row].tolist(), (self.bounds[1, row] + 1).tolist())
        return (z, y, x), _drawn(self.runs_in(row), (z, y, x), bool)

    def read(self, window: Window | None = None) -> np.ndarray:
        """Give the labels in a window, by default the whole grid, with 0 outside the sources."""
        window = z, y, x = window or whole(self.shape)
        first, last = (
            (at * self.shape[1] + row) * self._width
            for at, row in ((z.start, y.start), (z.stop - 1, y.stop))
        )
        runs = self.runs[slice(*np.searchsorted(self._keys, [first, last]))].copy()
        stops = np.minimum(runs["x"] + runs["length"], x.stop)
        runs["x"] = np.maximum(runs["x"], x.start)
        runs["length"] = stops - runs["x"]
        inside = (runs["length"] > 0) & (runs["y"] >= y.start) & (runs["y"] < y.stop)
        return _drawn(runs[inside], window, np.int32)

    def rows_at(self, xyz: np.ndarray) -> np.ndarray:
        """Give the row that holds each of some places, shape (n, 3), or -1."""
        if not len(self.runs):
            return np.full(len(xyz), -1)
        x, y, z = np.rint(np.nan_to_num(xyz)).astype(int).clip(0, np.array(self.shape[::-1]) - 1).T
        keys = (z * self.shape[1] + y) * self._width + x
        run = np.searchsorted(self._keys, keys, "right") - 1
        inside = (run >= 0) & (keys < self._keys[run] + self.runs["length"][run])
        return np.where(inside, self.rows[run], -1)

    def same_as(self, other: "Labels") -> np.ndarray:
        """Give, for each row, the label of `other` that has just the same voxels, or 0."""
        same = np.zeros(len(self.ids), int)
        if len(self.runs) and len(other.runs):
            twin = np.searchsorted(other._keys, self._keys).clip(max=len(other.runs) - 1)
            theirs = other.rows[twin]
            same[self.rows] = theirs
            alike = (other._keys[twin] == self._keys) & (theirs == same[self.rows])
            alike &= other.runs["length"][twin] == self.runs["length"]
            matched = np.bincount(self.rows, alike)
            complete = (matched == np.bincount(self.rows)) & (
                matched == np.bincount(other.rows)[same]
            )
            same = np.where(complete, other.ids[same], 0)
        return same

    def split(self, reach: int = 1) -> Self:
        """Number the islands from 1, in the order of the grid.

        Voxels connect if they are within `reach` along every axis, so by default even at a corner.
        """
        runs, island = self.runs.copy(), np.arange(len(self.runs))
        for dz, dy in _steps(reach):
            pairs = island[np.concatenate(list(self._touching(dz, dy, reach)), axis=1)]
            island = chained(island.max(initial=-1) + 1, *pairs)[island]
        runs["label"] = island + 1
        return replace(self, runs=runs)

    def groups(self) -> np.ndarray:
        """Give each row a number from 0, which it shares with the rows that it touches."""
        pairs = (self.rows[some] for step in _steps(1) for some in self._touching(*step, 1))
        others = [some[:, some[0] != some[1]] for some in pairs]
        return chained(len(self.ids), *np.concatenate(others, axis=1))

    def _touching(self, dz: int, dy: int, reach: int) -> Iterator[np.ndarray]:
        """Yield pairs of runs, shape (2, n), whose lines are this far apart."""
        starts, stops = self._keys, self._keys + self.runs["length"]
        shift = (dz * self.shape[1] + dy) * self._width
        for own in np.array_split(np.arange(len(starts)), len(starts) // _RUNS_AT_ONCE + 1):
            y = self.runs["y"][own] + dy
            own = own[(y >= 0) & (y < self.shape[1])]
            near, other = ranges(
                np.searchsorted(stops, starts[own] + shift - (reach - 1)),
                np.searchsorted(starts, stops[own] + shift + (reach - 1), "right"),
            )
            yield np.array([own[near], other])[:, own[near] != other]

    @property
    def _width(self) -> int:
        """Leaves a gap between the keys of one line and the next."""
        return self.shape[2] + LONGEST_REACH

    @cached_property
    def _keys(self) -> np.ndarray:
        lines = self.runs["z"].astype(np.int64) * self.shape[1] + self.runs["y"]
        return lines * self._width + self.runs["x"]


def _steps(reach: int) -> list[tuple[int, int]]:
    """List the (dz, dy) from a line to itself and to the later ones within reach."""
    return [step for step in product(range(reach + 1), range(-reach, reach + 1)) if step >= (0, 0)]


def _drawn(runs: np.ndarray, window: Window, dtype: type) -> np.ndarray:
    """Pages of zeros that no run touches take no memory, however large the window."""
    values: np.ndarray = np.zeros(lengths(window), dtype)
    count = max(_VOXELS_AT_ONCE // int(runs["length"].max(initial=1)), 1)
    for at in range(0, len(runs), count):
        some = runs[at : at + count]
        places = [some[axis] - part.start for axis, part in zip("zyx", window, strict=True)]
        starts = np.ravel_multi_index(places, values.shape)
        run, voxels = ranges(starts, starts + some["length"])
        values.put(voxels, some["label"][run])
    return values
