"""A sky model in the text format of makesourcedb, which DP3 and LSMTool read."""

from pathlib import Path

import numpy as np

from radiosift.io.tables.writing import plain_values
from radiosift.products.continuum.catalogue import jy_per_flux
from radiosift.products.continuum.equatorial import deconvolved, j2000_places, sexagesimal
from radiosift.products.continuum.sky_components import sky_components
from radiosift.products.findings import ImageFindings

_FORMAT = (
    "FORMAT = Name, Type, {}Ra, Dec, I, Q, U, V, MajorAxis, MinorAxis, Orientation, "
    "OrientationIsAbsolute='true', ReferenceFrequency='{:.9e}', SpectralIndex='[]'"
)


def write_skymodel(findings: ImageFindings, folder: Path) -> None:
    (folder / "sources.skymodel").write_text(skymodel_text(findings), encoding="ascii")


def skymodel_text(findings: ImageFindings, patches: str | None = "source") -> str:
    """Spell a sky model, with a patch for each "source" or "gaussian", a "single" one, or None."""
    cube, rows, (parts, numbers) = findings.cube, findings.sources.rows, sky_components(findings)
    places, centres = (j2000_places(cube, each["x"], each["y"]) for each in (parts, rows))
    major, minor, angle = places.on_sky(deconvolved(cube, parts))
    flux, owners = parts["integrated_flux"] * jy_per_flux(findings.noise, parts), parts["source"]
    indices = np.full(len(rows), np.nan)
    if "spectral_index" in findings.catalogue.colnames:
        indices = plain_values(findings.catalogue["spectral_index"])
    usable = np.isfinite(flux + places.lon_lat[0] + centres.lon_lat[0][owners])
    (frequency,), previous = cube.spectral.frequency_at(np.zeros(1)), None
    lines, ids = [_FORMAT.format("Patch, " if patches else "", frequency), ""], findings.ids
    for row, owner in zip(np.flatnonzero(usable).tolist(), owners[usable].tolist(), strict=True):
        name, place = f"s{ids[owner]}_c{numbers[row]}", _position(*places.lon_lat[:, row].tolist())
        patch = {"source": f"s{ids[owner]}", "gaussian": f"p{name}", "single": "sky"}.get(
            patches or ""
        )
        if patch != previous:
            centre = (
                place if patches == "gaussian" else _position(*centres.lon_lat[:, owner].tolist())
            )
            lines.append(f", , {patch}, {centre}")
        previous = patch
        resolved = major[row] > 0
        shape = f"{major[row]:.6g}, {minor[row]:.6g}, {angle[row]:.3f}" if resolved else "0, 0, 0"
        index = "" if np.isnan(indices[owner]) else f"{indices[owner]:.4f}"
        cells = [name, "GAUSSIAN" if resolved else "POINT", patch, place, f"{flux[row]:.6e}"]
        cells += ["0, 0, 0", shape, "true", f"{frequency:.9e}", f"[{index}]"]
        lines.append(", ".join(filter(None, cells)))
    return "\n".join(lines) + "\n"


def _position(ra: float, dec: float) -> str:
    """Colons mean hours, and dots degrees."""
    hours, degrees = sexagesimal(ra, dec, 6, 6)
    return f"{hours}, {degrees.replace(':', '.')}"
