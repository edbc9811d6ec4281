"""Region files, in the DS9 format that CARTA also reads."""

import re
from pathlib import Path

import numpy as np

from radiosift.continuum.measure.footprints import Apparent
from radiosift.core.cube import Cube
from radiosift.core.gaussians import shape_axes
from radiosift.core.quality import Quality
from radiosift.io.tables.reading import column
from radiosift.io.tables.sizes import pixel_shapes
from radiosift.line.measure.apertures import apparent_ellipse
from radiosift.products.columns import Places
from radiosift.products.findings import Findings, ImageFindings, LineFindings
from radiosift.products.line.cutouts import is_absorption


def write_line_regions(findings: LineFindings, folder: Path) -> None:
    grid, sources = findings.noise.grid, findings.sources
    ellipses = np.reshape([apparent_ellipse(each.line, grid) for each in sources], (-1, 2, 2))
    ellipses[np.isnan(ellipses).any(axis=(1, 2))] = grid.beam
    xyz = np.reshape([each.line.xyz for each in sources], (-1, 3)).T
    shown = Apparent(
        findings.cube.on_sky_grid(xyz[:2], xyz[2]).T,
        np.array([-1 if is_absorption(each) else 1 for each in sources]),
        ellipses * np.outer(grid.step, grid.step),
    )
    _write(folder / "sources.reg", findings, shown, np.arange(len(sources)))


def write_image_regions(findings: ImageFindings, folder: Path) -> None:
    sources = findings.sources
    for name, rows, owners in (
        ("sources.reg", sources.rows, np.arange(len(sources))),
        ("components.reg", sources.gaussians, sources.gaussians["source"]),
    ):
        shown = Apparent.of(rows, findings.noise.beam)
        shown.peaks[rows["flags"] & Quality.UPPER_LIMIT > 0] = 0
        _write(folder / name, findings, shown, owners)


def write_catalogue_regions(findings: Findings, folder: Path) -> None:
    """Write the regions from the tables alone, for a result that has no measurements."""
    cube, rows = findings.cube, {label: row for row, label in enumerate(findings.ids.tolist())}
    for name, table, owner in (
        ("sources.reg", findings.catalogue, "id"),
        ("components.reg", findings.component_table, "source"),
    ):
        if table is not None:
            xy = np.column_stack([column(table, "x"), column(table, "y")])
            if "z" in table.colnames:
                xy = cube.on_sky_grid(xy.T, column(table, "z")).T
            beam = np.eye(2) if cube.beam_pix is None else cube.beam_pix
            peaks = column(table, "peak") * (table["flags"] & Quality.UPPER_LIMIT == 0)
            shown = Apparent(xy, peaks, pixel_shapes(table, cube, xy)[0] + beam)
            owners = np.array([rows[label] for label in table[owner].tolist()], int)
            _write(folder / name, findings, shown, owners)


def _write(path: Path, findings: Findings, shown: Apparent, owners: np.ndarray) -> None:
    """Ellipses of twice the apparent FWHM, labelled with their sources' ids; red if negative."""
    frame = _frame(findings.cube)
    if frame == "image":
        major, minor, angle = shape_axes(shown.ellipses)
        numbers = [*(shown.xy.T + 1), major, minor, np.degrees(angle)]
        pattern = "ellipse(%.3f,%.3f,%.3f,%.3f,%.2f)"
    else:
        places = Places.at(findings.cube, *shown.xy.T)
        major, minor, angle = places.on_sky(shown.ellipses)
        # DS9 counts from west, through north.
        numbers = [*places.lon_lat, major, minor, (angle + 90) % 180]
        pattern = 'ellipse(%.7f,%.7f,%.3f",%.3f",%.2f)'
    lines = ["# Region file format: DS9 version 4.1", "global color=green", frame]
    names, table = findings.catalogue["name"].tolist(), np.column_stack(numbers)
    ids = findings.ids[owners]
    for row in np.flatnonzero(np.isfinite(table).all(axis=1)).tolist():
        name = re.sub(r"[^\w .+-]", "_", names[owners[row]], flags=re.ASCII)
        colour = " color=red" if shown.peaks[row] < 0 else ""
        label = f"text={{{ids[row]}}} tag={{{name}}}"
        lines.append(f"{pattern % tuple(table[row])} #{colour} {label}")
    path.write_text("\n".join(lines) + "\n", encoding="ascii")


def _frame(cube: Cube) -> str:
    """DS9's name for the cube's frame, or pixels if it has none."""
    wcs = cube.sky.wcs
    if wcs.lngtyp == "GLON":
        return "galactic"
    if wcs.lngtyp == "RA" and wcs.radesys == "ICRS":
        return "icrs"
    if wcs.lngtyp == "RA" and (wcs.radesys, wcs.equinox) in (("FK5", 2000), ("FK4", 1950)):
        return str(wcs.radesys).lower()
    return "image"
