"""Everything that a search found, from which all products are made."""

from collections.abc import Callable, Collection, Sized
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

import numpy as np
from astropy.table import QTable

from radiosift.core.cube import Cube
from radiosift.errors import InputError
from radiosift.execution.request import CONTINUUM, LINE
from radiosift.io.searched_area import SearchedArea
from radiosift.line.noise.model import NoiseModel
from radiosift.line.source import Source
from radiosift.products.candidates import build_candidate_table

if TYPE_CHECKING:
    from radiosift.continuum.measure.sources import ImageSources
    from radiosift.continuum.noise.maps import ImageNoise

Sources = TypeVar("Sources", bound=Sized)
Noise = TypeVar("Noise", bound="NoiseModel | ImageNoise")


@dataclass(frozen=True, kw_only=True, repr=False)
class Findings(Generic[Sources, Noise]):
    """A catalogue, and what lies behind it.

    Attributes
    ----------
    catalogue : QTable
        One row per source, most certain first.
    sources : list of Source, or ImageSources
        The mask and raw measurements of each row.
    considered : ndarray of outcomes.CONSIDERED
        Every candidate, listed or not. Those that no physical test rejected are in rank order.
    run : dict
        Versions, settings, repairs and timings, as in run.json.
    component_table : QTable or None
        For an image, one row for each of its sources' Gaussians.
    area : SearchedArea or None
        What was searched, if a region was given.
    write_extras : callable or None
        Writes any files that are particular to the method into a folder.
    ids : ndarray
        The `id` of each of `sources`, which is its label in the masks. They may have gaps.
    """

    catalogue: QTable
    sources: Sources
    considered: np.ndarray
    noise: Noise
    run: dict[str, Any]
    component_table: QTable | None = None
    area: SearchedArea | None = None
    write_extras: Callable[[Path], None] | None = None
    ids: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        # A copy, since the catalogue's owner may sort it or take rows out.
        object.__setattr__(self, "ids", np.array(self.catalogue["id"]))

    @property
    def mode(self) -> str:
        return LINE if isinstance(self.noise, NoiseModel) else CONTINUUM

    @property
    def cube(self) -> Cube:
        """What was measured; for an image, one channel."""
        noise: NoiseModel | ImageNoise = self.noise
        return noise.grid.cube if isinstance(noise, NoiseModel) else noise.cube

    @cached_property
    def candidates(self) -> QTable:
        """What was considered and not listed, with the `reason`, as in candidates.ecsv."""
        return build_candidate_table(self.considered, self.cube)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.sources)} sources in {self.cube.name}>"


def check_id(label: object, ids: Collection[int]) -> None:
    """Fail unless `label` is one of a catalogue's `ids`."""
    if isinstance(label, Integral) and label in ids:
        return
    cure = "Give an id that is in the catalogue." if len(ids) else "The catalogue is empty."
    if len(ids) and max(ids) == len(ids):
        cure = f"Give an id from 1 to {len(ids)}."
    raise InputError(f"There is no source {label!r}. {cure}")


LineFindings: TypeAlias = Findings[list[Source], NoiseModel]
ImageFindings: TypeAlias = Findings["ImageSources", "ImageNoise"]
