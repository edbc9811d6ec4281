"""The same targets in several inputs."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from radiosift.api.find import find
from radiosift.api.folders import FolderSearch
from radiosift.api.result import Result
from radiosift.api.targets import Targets, as_table
from radiosift.errors import InputError
from radiosift.io.opening import CubeLike
from radiosift.io.results import catalogue_of
from radiosift.io.tables.reading import read_table
from radiosift.io.tables.targets import read_targets, target_labels
from radiosift.products.light_curves import Epoch, LightCurves, check_light_curves


def light_curves(sources: Iterable[CubeLike], *, at: Targets, **options: Any) -> LightCurves:
    """Measure the same targets in several images or cubes, and say how much each varies.

    An input that cannot be searched is left out, with a warning.

    Parameters
    ----------
    sources : list of path, HDU, SpectralCube or Cube
        The epochs, in any order. Their times come from their headers.
    at : path, Table, SkyCoord or Result
        The targets, as for `find`. A results folder or a Result holds its sources' shapes fixed.
    **options
        Any other arguments of `find`.
    """
    if isinstance(sources, str | os.PathLike) or not isinstance(sources, Iterable):
        raise InputError("light_curves takes a list of inputs. For one input, use find.")
    table = read_targets(as_table(at))
    epochs, failed = [], {}
    for number, source in enumerate(sources, 1):
        name = str(source) if isinstance(source, str | os.PathLike) else f"input {number}"
        try:
            epochs.append(Epoch.of(name, find(source, at=table, **options).catalogue))
        except InputError as error:
            failed[name] = str(error)
    if not epochs:
        raise InputError(next(iter(failed.values()), "light_curves was given no inputs."))
    for name, reason in failed.items():
        warnings.warn(f"{name} is left out of the light curves. {reason}", stacklevel=2)
    return LightCurves.of(target_labels(table), epochs, failed)


@dataclass(frozen=True)
class FolderLightCurves:
    """Light curves in the `folder` that holds several searches' own. It gathers them one by one."""

    folder: Path
    labels: np.ndarray
    epochs: list[Epoch] = field(default_factory=list)

    @classmethod
    def start(cls, folder: Path, at: Path, inputs: list[Path]) -> Self:
        """Fail before any search, if the targets cannot be read or the tables not written."""
        labels = target_labels(read_targets(at))
        check_light_curves(folder, [at, *inputs])
        return cls(folder, labels)

    def add(self, search: FolderSearch, result: Result | None) -> None:
        """Take in a search's result, or else the catalogue that an earlier run of it wrote."""
        catalogue = (
            read_table(catalogue_of(search.folder), ["target_row", "flux", "flux_err", "flags"])
            if result is None
            else result.catalogue
        )
        self.epochs.append(Epoch.of(str(search.input), catalogue))

    def write(self, failed: dict[str, str]) -> LightCurves:
        curves = LightCurves.of(self.labels, self.epochs, failed)
        curves.write(self.folder)
        return curves
