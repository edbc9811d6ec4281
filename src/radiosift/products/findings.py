"""Everything that a search found, from which all products are made."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from astropy.table import QTable

from radiosift.cube import Cube
from radiosift.noise.image_maps import ImageNoise
from radiosift.noise.model import NoiseModel
from radiosift.source import Source

LINE, CONTINUUM = "line", "continuum"

Sources = TypeVar("Sources", bound=Sized)
Noise = TypeVar("Noise", bound=NoiseModel | ImageNoise)


@dataclass(frozen=True)
class Heat:
    """A gfinder baseline's maps, whose (left, right, bottom, top) edges are `extent` in pixels."""

    probability: np.ndarray
    brightness: np.ndarray
    extent: tuple[float, float, float, float]


@dataclass(frozen=True, kw_only=True)
class ImageSources:
    """The sources of an image, in its own pixels and unit.

    Attributes
    ----------
    rows : ndarray of gaussians.SOURCE
        One for each row of the catalogue.
    gaussians : ndarray of gaussians.COMPONENT
        One for each row of `components`: by source, brightest first.
    unlisted : ndarray of gaussians.COMPONENT
        Artefacts, and Gaussians below the cut.
    runs : ndarray of flood_fill.RUN
        The mask.
    """

    rows: np.ndarray
    gaussians: np.ndarray
    unlisted: np.ndarray
    components: QTable
    runs: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, kw_only=True, repr=False)
class Findings(Generic[Sources, Noise]):
    """A catalogue, and what lies behind it.

    Attributes
    ----------
    catalogue : QTable
        One row per source, most certain first.
    sources : list of Source, or ImageSources
        The mask and raw measurements of each row.
    chances : ndarray, shape (n, 4)
        The x, y, z and probability of every candidate, kept or not.
    run : dict
        Versions, settings, repairs and timings, as in run.json.
    """

    catalogue: QTable
    sources: Sources
    chances: np.ndarray
    noise: Noise
    run: dict[str, Any]
    heat: Heat | None = None

    @property
    def mode(self) -> str:
        return CONTINUUM if isinstance(self.noise, ImageNoise) else LINE

    @property
    def cube(self) -> Cube:
        """What was measured; for an image, one channel."""
        noise: NoiseModel | ImageNoise = self.noise
        return noise.cube if isinstance(noise, ImageNoise) else noise.grid.cube

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.sources)} sources in {self.cube.name}>"


LineFindings: TypeAlias = Findings[list[Source], NoiseModel]
ImageFindings: TypeAlias = Findings[ImageSources, ImageNoise]
