"""A results folder or a Result, as far as a survey needs it.

The input that was searched is not opened.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.api.result import Result
from radiosift.errors import InputError
from radiosift.io.results import (
    CATALOGUE_FILE,
    COMPONENTS_FILE,
    catalogue_of,
    check_format,
    folder_path,
    read_run,
    reading_run,
    searched_beam,
)
from radiosift.io.tables.reading import column, read_parts, require_columns
from radiosift.io.tables.stacking import stack_tables
from radiosift.products.columns import FORMAT_VERSION
from radiosift.survey.frames import sky_columns

FolderLike: TypeAlias = str | os.PathLike[str] | Result
Searched: TypeAlias = Path | Result

_ALWAYS = ("id", "flags", "flux")


@dataclass(frozen=True)
class Field:
    """`shape` is (channel, y, x), and `beam_arcsec` the beam's major axis, or NaN."""

    folder: Searched
    is_image: bool
    stokes: str
    shape: tuple[int, int, int]
    beam_arcsec: float

    @classmethod
    def read(cls, folder: Searched) -> Self:
        record = folder.run if isinstance(folder, Result) else read_run(folder)
        with reading_run(Path(str(folder))):
            stokes = record.get("settings", {}).get("stokes", "I").upper()
            beam = searched_beam(record)
            channels, rows, columns = map(int, record["input"]["shape"])
            is_image = record["mode"] == "continuum"
        width = 3600 * beam.major_deg if beam else np.nan
        return cls(folder, is_image, stokes, (channels, rows, columns), width)


def as_searched(given: object) -> Searched:
    """Give a Result as it is, and anything else as a folder's path."""
    return given if isinstance(given, Result) else folder_path(given)


def read_catalogue(folder: Searched, only: set[str] | None = None) -> QTable:
    """Read the catalogue of a search or a merger, whose rows must have places on the sky."""

    def choose(head: QTable) -> list[str]:
        check_format(head.meta, FORMAT_VERSION, folder)
        needed = [*_ALWAYS, *_places(head)]
        require_columns(head, needed, _name(folder, CATALOGUE_FILE))
        return [name for name in head.colnames if only is None or name in {*only, *needed}]

    table = _read(folder.catalogue if isinstance(folder, Result) else catalogue_of(folder), choose)
    if np.isnan(column(table, sky_columns(table)[0])).any():
        raise InputError(
            f"{folder} has rows with no place on the sky. Search a file that has sky coordinates."
        )
    return table


def read_components(folder: Searched) -> QTable | None:
    """Read enough of an image's Gaussians to place its sources' cores, if the folder has them."""

    def choose(head: QTable) -> list[str]:
        needed = ["source", *_places(head), "snr", "flux", "major", "minor", "pa"]
        require_columns(head, needed, _name(folder, COMPONENTS_FILE))
        return needed

    if isinstance(folder, Result):
        return None if folder.component_table is None else _read(folder.component_table, choose)
    return _read(path, choose) if (path := folder / COMPONENTS_FILE).exists() else None


def _read(given: Path | QTable, choose: Callable[[QTable], list[str]]) -> QTable:
    """Give some columns as a new table, which may be changed."""
    if isinstance(given, Path):
        return stack_tables(read_parts(given, choose))
    return stack_tables([given[choose(given)].copy()])


def _name(folder: Searched, file: str) -> str:
    return str(folder if isinstance(folder, Result) else folder / file)


def _places(table: QTable) -> list[str]:
    return [name + ending for name in sky_columns(table) for ending in ("", "_err")]


def numbers(table: QTable, name: str, unit: Any = None, blank: float = np.nan) -> np.ndarray:
    """Give a column as floats, with `blank` where it is masked, or if the table lacks it."""
    if name not in table.colnames:
        return np.full(len(table), blank)
    values = column(table, name, unit)
    return np.where(np.isnan(values), blank, values)


def position_errors_arcsec(table: QTable) -> np.ndarray:
    """Give the errors to north and east, shape (row, 2); zero where they are unknown."""
    names = sky_columns(table)[::-1]
    return np.column_stack([numbers(table, f"{name}_err", u.arcsec, 0) for name in names])
