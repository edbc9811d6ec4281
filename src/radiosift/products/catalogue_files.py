"""The catalogue in each format, and beside it the components of an image."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from astropy.table import QTable

from radiosift.io.tables.writing import write_csv, write_ecsv
from radiosift.products.findings import Findings
from radiosift.products.tables import write_fits_table, write_votable

FORMATS: dict[str, tuple[Callable[[QTable, Path], None], str]] = {
    "catalogue": (write_ecsv, "ecsv"),
    "votable": (write_votable, "xml"),
    "fits": (write_fits_table, "fits"),
    "csv": (write_csv, "csv"),
}
"""The writer and the suffix of each product."""


def write_tables(product: str, findings: Findings, folder: Path) -> None:
    write, suffix = FORMATS[product]
    write(findings.catalogue, folder / f"catalogue.{suffix}")
    if findings.component_table is not None:
        write(findings.component_table, folder / f"components.{suffix}")


def write_as_ecsv(findings: Findings, folder: Path) -> None:
    write_tables("catalogue", findings, folder)
    write_ecsv(findings.candidates, folder / "candidates.ecsv")


write_as_votable = partial(write_tables, "votable")
write_as_fits = partial(write_tables, "fits")
write_as_csv = partial(write_tables, "csv")
