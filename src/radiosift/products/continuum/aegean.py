"""A table of components with the columns and conventions of Aegean 2.3."""

import uuid
from pathlib import Path

import numpy as np

from radiosift.core.quality import Quality
from radiosift.products.continuum.equatorial import j2000_places, sexagesimal
from radiosift.products.continuum.pybdsf import fits_table, places_in_islands, pybdsf_lists
from radiosift.products.findings import ImageFindings
from radiosift.version import __version__

_FIXED_TO_PSF, _NOT_FIT, _PRIORIZED = 4, 16, 64


def write_aegean(findings: ImageFindings, folder: Path, base: str) -> None:
    """Write a row for each Gaussian. Aegean gives no units, and -1 for an unknown error."""
    parts, cube = findings.sources.gaussians, findings.cube
    gaul = {name: values for name, (values, _) in pybdsf_lists(findings)["gaul"].items()}

    def measured(name: str, theirs: str, factor: float = 1) -> dict[str, np.ndarray]:
        error = np.nan_to_num(factor * gaul[f"E_{theirs}"], nan=-1)
        return {name: factor * gaul[theirs], f"err_{name}": error}

    places = zip(gaul["RA"].tolist(), gaul["DEC"].tolist(), strict=True)
    spelled = np.array([sexagesimal(*place, 2, 2) for place in places], str).reshape(-1, 2)
    columns = {"island": gaul["Isl_id"] + 1, "source": places_in_islands(gaul["Isl_id"])}
    columns |= {"background": gaul["Isl_mean"], "local_rms": gaul["E_Peak_flux"]}
    columns |= {"ra_str": spelled[:, 0].astype("U11"), "dec_str": spelled[:, 1]}
    columns |= measured("ra", "RA") | measured("dec", "DEC")
    columns |= measured("peak_flux", "Peak_flux") | measured("int_flux", "Total_flux")
    columns |= measured("a", "Maj", 3600) | measured("b", "Min", 3600) | measured("pa", "PA")
    columns["pa"] = _from_minus_90(columns["pa"])
    columns["flags"] = (
        _FIXED_TO_PSF * (gaul["DC_Maj"] == 0)
        + _NOT_FIT * np.isnan(parts["integrated_flux"])
        + _PRIORIZED * (parts["flags"] & Quality.FORCED > 0)
    )
    columns |= {"residual_mean": gaul["Resid_Isl_mean"], "residual_std": gaul["Resid_Isl_rms"]}
    # Aegean's are random. These are the same whenever the same image is searched.
    keys = (f"{cube.name!a} {row} {' '.join(place)}" for row, place in enumerate(spelled.tolist()))
    columns["uuid"] = np.array([str(uuid.uuid5(uuid.NAMESPACE_OID, key)) for key in keys], "U36")
    beams = cube.beam_pix_at(parts["x"], parts["y"])
    major, minor, angle = j2000_places(cube, parts["x"], parts["y"]).on_sky(beams)
    columns |= {"psf_a": major, "psf_b": minor, "psf_pa": _from_minus_90(angle)}
    table = fits_table({name: (values, None) for name, values in columns.items()})
    table.header["ORIGIN"] = f"radiosift {__version__}"
    table.writeto(folder / f"{base}_comp.fits")


def _from_minus_90(degrees: np.ndarray) -> np.ndarray:
    return 90 - (90 - degrees) % 180
