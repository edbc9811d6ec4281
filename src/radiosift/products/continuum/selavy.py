"""A list of components with the columns and conventions of Selavy, as text and as a VOTable."""

import string
from pathlib import Path

import numpy as np
from astropy.io.votable import from_table
from astropy.table import Table

from radiosift.core.quality import Quality
from radiosift.products.continuum.equatorial import sexagesimal
from radiosift.products.continuum.pybdsf import places_in_islands, pybdsf_lists, source_islands
from radiosift.products.findings import ImageFindings
from radiosift.products.tables import write_xml

_NO_INDEX = -99.0

Columns = dict[str, tuple[np.ndarray, str | None, str]]
"""Values, their unit, and their format as text."""


def write_selavy(findings: ImageFindings, folder: Path, base: str) -> None:
    columns = _columns(findings)
    _write_text(folder / f"{base}.components.txt", columns)
    table = Table(
        {name: values for name, (values, _, _) in columns.items()},
        units={name: unit for name, (_, unit, _) in columns.items() if unit},
    )
    write_xml(from_table(table), folder / f"{base}.components.xml")


def _columns(findings: ImageFindings) -> Columns:
    """Give a row for each Gaussian that has a place and a flux. An unknown error is zero."""
    gaul = {name: values for name, (values, _) in pybdsf_lists(findings)["gaul"].items()}
    known = np.isfinite(gaul["RA"] + gaul["Total_flux"] + gaul["Maj"])
    gaul = {name: values[known] for name, values in gaul.items()}
    parts, count = findings.sources.gaussians[known], np.count_nonzero(known)
    zeros, islands = np.zeros(count), gaul["Isl_id"]

    def number(name: str, factor: float, unit: str | None, style: str) -> tuple:
        return np.nan_to_num(factor * gaul[name]), unit, style

    def shape(prefix: str, ending: str) -> Columns:
        return {
            f"maj_axis{ending}": number(f"{prefix}Maj", 3600, "arcsec", ".6g"),
            f"min_axis{ending}": number(f"{prefix}Min", 3600, "arcsec", ".6g"),
            f"pos_ang{ending}": number(f"{prefix}PA", 1, "deg", ".2f"),
        }

    columns = _names(gaul) | {
        "ra_deg_cont": number("RA", 1, "deg", ".10f"),
        "dec_deg_cont": number("DEC", 1, "deg", ".10f"),
        "ra_err": number("E_RA", 3600, "arcsec", ".4g"),
        "dec_err": number("E_DEC", 3600, "arcsec", ".4g"),
        "freq": (zeros + findings.cube.spectral.frequency_at(np.zeros(1)) / 1e6, "MHz", ".7g"),
        "flux_peak": number("Peak_flux", 1e3, "mJy/beam", ".7g"),
        "flux_peak_err": number("E_Peak_flux", 1e3, "mJy/beam", ".7g"),
        "flux_int": number("Total_flux", 1e3, "mJy", ".7g"),
        "flux_int_err": number("E_Total_flux", 1e3, "mJy", ".7g"),
    }
    columns |= shape("", "") | shape("E_", "_err")
    columns |= shape("DC_", "_deconv") | shape("E_DC_", "_deconv_err")
    misfit = np.nan_to_num(np.hypot(gaul["Resid_Isl_rms"], gaul["Resid_Isl_mean"]))
    chi_squared = _areas(findings)[islands] * (misfit / gaul["Isl_rms"]) ** 2
    index, error = (gaul.get(name, zeros + np.nan) for name in ("Spec_Indx", "E_Spec_Indx"))
    flags = {
        "has_siblings": np.bincount(islands)[islands] > 1,
        "fit_is_estimate": parts["flags"] & Quality.FROM_PIXELS > 0,
        "spectral_index_from_TT": zeros,
        "flag_c4": zeros,
    }
    columns |= {
        "chi_squared_fit": (np.nan_to_num(chi_squared), None, ".7g"),
        "rms_fit_gauss": (1e3 * misfit, "mJy/beam", ".7g"),
        "spectral_index": (np.nan_to_num(index, nan=_NO_INDEX), None, ".2f"),
        "spectral_curvature": (zeros + _NO_INDEX, None, ".2f"),
        "spectral_index_err": (np.nan_to_num(error), None, ".2f"),
        "spectral_curvature_err": (zeros, None, ".2f"),
        "rms_image": number("E_Peak_flux", 1e3, "mJy/beam", ".7g"),
    }
    columns |= {name: (values.astype(np.int32), None, "d") for name, values in flags.items()}
    return columns | {"comment": (np.full(count, "", "U1"), None, "")}


def _names(gaul: dict[str, np.ndarray]) -> Columns:
    """Island 7 has the components 7a, 7b and so on. All numbers have the same length."""
    digits, cells = len(str(gaul["Isl_id"].max(initial=0) + 1)), []
    rows = gaul["Isl_id"] + 1, places_in_islands(gaul["Isl_id"]), gaul["RA"], gaul["DEC"]
    for island, place, ra, dec in zip(*(each.tolist() for each in rows), strict=True):
        hours, degrees = sexagesimal(ra, dec, 1, 0)
        name = f"J{hours[:8]}{degrees}".replace(":", "")
        number = f"{island:0{digits}}"
        cells.append(
            [f"island_{number}", f"component_{number}{_letters(place)}", name, hours, degrees]
        )
    names = "island_id", "component_id", "component_name", "ra_hms_cont", "dec_dms_cont"
    table = np.array(cells, str).reshape(-1, len(names))
    return {name: (values, None, "") for name, values in zip(names, table.T, strict=True)}


def _letters(place: int) -> str:
    """Count a to z, and then aa, ab and so on."""
    before, last = divmod(place, len(string.ascii_lowercase))
    return (_letters(before - 1) if before else "") + string.ascii_lowercase[last]


def _areas(findings: ImageFindings) -> np.ndarray:
    """Count the pixels in each island."""
    runs, islands = findings.sources.runs, source_islands(findings)
    return np.bincount(islands[runs["source"]], runs["length"], islands.max(initial=-1) + 1)


def _write_text(path: Path, columns: Columns) -> None:
    """Write names, units and rows in columns of fixed width."""
    aligned = []
    for name, (values, unit, style) in columns.items():
        cells = [name, f"[{unit}]" if unit else "--"]
        cells += [format(value, style) for value in values.tolist()]
        width = max(map(len, cells))
        # pandas takes the columns' widths from the first hundred rows, and would cut off the start
        # of a longer number further down. So the first row is padded with zeros to the full width.
        if style and len(values) and width > max(map(len, cells[:100])):
            cells[2] = cells[2].zfill(width)
        aligned.append([cell.rjust(width) for cell in cells])
    with path.open("w", encoding="ascii") as file:
        for number, row in enumerate(zip(*aligned, strict=True)):
            file.write(f"{'#' if number < 2 else ' '} {' '.join(row)}\n")
