"""A region file, in the DS9 format that CARTA also reads."""

import re
from pathlib import Path

import numpy as np

from radiosift.beam import ellipse_axes
from radiosift.cube import Cube
from radiosift.measure.apertures import apparent_ellipse
from radiosift.products.cutouts import is_absorption
from radiosift.products.findings import Findings


def write_regions(findings: Findings, path: Path) -> None:
    """An ellipse of twice each source's apparent FWHM, labelled with its id; absorption is red."""
    cube, grid, frame = findings.cube, findings.noise.grid, _frame(findings.cube)
    x, y, _ = np.array([each.line.xyz for each in findings.sources]).reshape(-1, 3).T
    lon, lat = cube.sky.wcs_pix2world(x, y, 0)
    jacobians = cube.north_east_per_pixel(x, y)
    lines = ["# Region file format: DS9 version 4.1", "global color=green", frame]
    for index, source in enumerate(findings.sources):
        ellipse = apparent_ellipse(source.line, grid)
        ellipse = np.where(np.isnan(ellipse).any(), grid.beam, ellipse)
        ellipse *= np.outer(grid.step, grid.step)
        if frame == "image":
            major, minor, angle = ellipse_axes(ellipse)
            shape = f"{x[index] + 1:.3f},{y[index] + 1:.3f},{major:.3f},{minor:.3f}"
        else:
            major, minor, angle = ellipse_axes(jacobians[index] @ ellipse @ jacobians[index].T)
            shape = f"{lon[index] % 360:.7f},{lat[index]:.7f},"
            shape += f'{major * 3600:.3f}",{minor * 3600:.3f}"'
            # DS9 counts from west, through north.
            angle += np.pi / 2
        name = re.sub(r"[^\w .+-]", "_", findings.catalogue["name"][index], flags=re.ASCII)
        colour = " color=red" if is_absorption(source) else ""
        lines.append(
            f"ellipse({shape},{np.degrees(angle) % 180:.2f})"
            f" #{colour} text={{{index + 1}}} tag={{{name}}}"
        )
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
