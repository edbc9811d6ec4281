"""Everything that a search found, from which all products are made."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import QTable

from radiosift.cube import Cube
from radiosift.noise.model import NoiseModel
from radiosift.source import Source


@dataclass(frozen=True)
class Heat:
    """A gfinder baseline's maps, whose (left, right, bottom, top) edges are `extent` in pixels."""

    probability: np.ndarray
    brightness: np.ndarray
    extent: tuple[float, float, float, float]


@dataclass(frozen=True, kw_only=True, repr=False)
class Findings:
    """A catalogue, and what lies behind it.

    Attributes
    ----------
    catalogue : QTable
        One row per source, most certain first.
    sources : list of Source
        The mask and raw measurements of each row.
    chances : ndarray, shape (n, 4)
        The x, y, z and probability of every candidate, kept or not.
    run : dict
        Versions, settings, repairs and timings, as in run.json.
    """

    catalogue: QTable
    sources: list[Source]
    chances: np.ndarray
    noise: NoiseModel
    run: dict[str, Any]
    heat: Heat | None = None

    @property
    def cube(self) -> Cube:
        return self.noise.grid.cube

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.sources)} sources in {self.cube.name}>"
