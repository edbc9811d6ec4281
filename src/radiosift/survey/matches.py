"""What `radiosift.match` returns, and its files."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import QTable

from radiosift.errors import InputError
from radiosift.evaluate.summary import Summary
from radiosift.io.destination import check_free, staged, starts_with_mark
from radiosift.io.results import source_files
from radiosift.io.tables.writing import write_csv, write_ecsv
from radiosift.survey.comparison import MARK, Comparison

_WRITERS = {".ecsv": write_ecsv, ".csv": write_csv}


@dataclass(frozen=True)
class Matches(Summary):
    """The likeliest counterpart of each source.

    Attributes
    ----------
    table : QTable
        A row for each source: `id`, `separation`, `match_probability`, `counterpart_row` and the
        counterpart's columns. Against a radio catalogue, its metadata hold the astrometric offset
        and the flux scale.
    """

    table: QTable
    comparison: Comparison | None
    inputs: tuple[Path, ...]

    def lines(self) -> list[str]:
        meta, chance = self.table.meta, np.asarray(self.table["match_probability"])
        likely = chance[chance > 0.5]
        lines = [
            f"{len(likely):,} of {len(chance):,} sources have a counterpart with a probability "
            f"over 0.5; about {np.sum(1 - likely):,.1f} of those are expected to be wrong.",
            f"Columns used: {', '.join(meta['columns_used'])}.",
        ]
        if "flux_scale" in meta:
            east, north, scale = (
                f"{meta[name]:{sign}.3f} +/- {meta[f'{name}_err']:.3f}"
                for name, sign in (
                    ("offset_east_arcsec", "+"),
                    ("offset_north_arcsec", "+"),
                    ("flux_scale", ""),
                )
            )
            lines += [
                f"Against the table, from {meta['compared']:,} bright and simple sources:",
                f"  Offset: {east} arcsec east, {north} arcsec north",
                f"  Flux scale: {scale}, with no allowance for a difference in frequency",
            ]
        return lines + [f"Note: {note}" for note in meta["notes"]]

    def write(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write an .ecsv or .csv table, and against a radio catalogue a .png beside it."""
        check_output(path := Path(path), overwrite, *self.inputs)
        plot = path.with_suffix(".png")
        is_ours = starts_with_mark(plot, MARK.encode())
        if self.comparison and plot.exists() and not is_ours:
            raise InputError(
                f"{plot} already exists, and radiosift did not write it. "
                "Move it, or choose another output."
            )
        with staged(path, overwrite, *self.inputs) as partial:
            _WRITERS[path.suffix.lower()](self.table, partial)
            if self.comparison:
                with staged(plot, overwrite) as picture:
                    metadata = {"Software": MARK}
                    self.comparison.plot().savefig(
                        picture, format="png", dpi=130, metadata=metadata
                    )
            elif is_ours and overwrite and path.exists():
                plot.unlink()
        return [path, plot] if self.comparison else [path]


def input_files(folder: object, table: object) -> tuple[Path, ...]:
    """List the files that a match reads."""
    paths = [Path(each) for each in (folder, table) if isinstance(each, str | os.PathLike)]
    return (*paths, *(file for each in paths for file in source_files(each)))


def check_output(path: Path, overwrite: bool, *inputs: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path} must end in .ecsv or .csv.")
    check_free([path], overwrite, *inputs)
