"""`--at`: a row for each given position, in place of the blind catalogue."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from astropy.table import QTable, Table

from radiosift.detect.reliability import LEAST_PROBABILITY
from radiosift.io.positions import line_widths_kms, pixel_positions
from radiosift.io.tables import column, find_column, read_table
from radiosift.measure.apertures import distance2
from radiosift.measure.forced import LIMIT_SIGMA, measure_at
from radiosift.pipeline.mirror import Mirror
from radiosift.pipeline.request import TableLike
from radiosift.pipeline.survey import Survey
from radiosift.pipeline.workers import Workers
from radiosift.products.catalogue import masked_if_unknown
from radiosift.source import Quality, Source

DEFAULT_WIDTH_KMS = 200.0


@dataclass(frozen=True)
class Targets:
    """The rows of a table that lie in the cube. `labels` are their names, or their row numbers."""

    xyz: np.ndarray
    width_kms: np.ndarray
    labels: np.ndarray
    outside: int

    @classmethod
    def read(cls, given: TableLike, mirror: Mirror) -> Self:
        """Positions are read for the file's cube, and kept for the one that is searched."""
        cube = mirror.cube
        table, name = (
            (QTable(given), "The table")
            if isinstance(given, Table)
            else (read_table(Path(given)), str(given))
        )
        xyz = pixel_positions(table, cube, name)
        inside = np.all((xyz > -0.5) & (xyz < np.array(cube.shape[::-1]) - 0.5), axis=1)
        widths, label = line_widths_kms(table, cube, xyz[:, 2]), find_column(table, "name", "id")
        labels = np.asarray(table[label]) if label else np.arange(1, len(table) + 1)
        widths = np.where(widths > 0, widths, DEFAULT_WIDTH_KMS)
        return cls(mirror.places(xyz[inside]), widths[inside], labels[inside], int(np.sum(~inside)))

    def measure(self, survey: Survey, workers: Workers) -> tuple[list[Source], np.ndarray]:
        """The galaxy that the search found at each place, or else a forced measurement.

        Also returns the probabilities, which are NaN for the forced ones.
        """
        grid = survey.noise.grid
        nearest, counterpart = np.ones(len(self.xyz)), np.full(len(self.xyz), -1)
        for number in np.flatnonzero(survey.probability >= LEAST_PROBABILITY):
            distance = np.maximum(
                *distance2(survey.outlines[number].candidate.line, grid, *self.xyz.T)
            )
            counterpart[distance < nearest] = number
            nearest = np.minimum(nearest, distance)
        channels = self.width_kms / grid.cube.spectral.width_at(self.xyz[:, 2])

        found = iter(survey.measure(counterpart[counterpart >= 0], workers))
        places = list(zip(self.xyz[counterpart < 0], channels[counterpart < 0], strict=True))
        forced = iter(
            workers.run("measure", lambda place: measure_at(*place, survey.noise), places)
        )
        sources = [next(forced if number < 0 else found) for number in counterpart]
        return sources, np.append(survey.probability, np.nan)[counterpart]

    def annotate(self, catalogue: QTable, run: dict[str, Any]) -> None:
        """Add each row's target, and a flux limit where nothing was seen."""
        if self.outside:
            run["notes"].append(f"{self.outside} of the positions lie outside the cube.")
        catalogue.add_column(self.labels, name="target", index=1)
        catalogue["target"].info.description = "Name, id or row number in the table of positions"
        flux, error = (column(catalogue, name) for name in ("flux", "flux_err"))
        limited = catalogue["flags"] & Quality.UPPER_LIMIT > 0
        limit = np.where(limited, np.maximum(flux, 0) + LIMIT_SIGMA * error, np.nan)
        catalogue["flux_limit"] = masked_if_unknown(limit * catalogue["flux"].unit)
        catalogue[
            "flux_limit"
        ].info.description = "Three-sigma upper limit on a point source's flux"
