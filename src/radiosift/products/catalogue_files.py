"""The catalogue in each format, and beside it the components of an image."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from astropy.table import QTable

from radiosift.io.tables.writing import write_csv, write_ecsv
from radiosift.products.findings import Findings
from radiosift.products.tables import write_fits_table, write_votable


def _write(
    write: Callable[[QTable, Path], None], suffix: str, findings: Findings, folder: Path
) -> None:
    write(findings.catalogue, folder / f"catalogue.{suffix}")
    if findings.component_table is not None:
        write(findings.component_table, folder / f"components.{suffix}")


def write_as_ecsv(findings: Findings, folder: Path) -> None:
    _write(write_ecsv, "ecsv", findings, folder)
    write_ecsv(findings.candidates, folder / "candidates.ecsv")


write_as_votable = partial(_write, write_votable, "xml")
write_as_fits = partial(_write, write_fits_table, "fits")
write_as_csv = partial(_write, write_csv, "csv")
