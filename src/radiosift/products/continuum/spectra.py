"""spectra.ecsv for an image: the fluxes that its spectral indices are fitted to."""

from pathlib import Path

import numpy as np
from astropy import units as u

from radiosift.continuum.measure.spectral_index import channel_fluxes
from radiosift.io.tables.writing import write_ecsv
from radiosift.products.columns import Column, described_table, table_meta
from radiosift.products.findings import ImageFindings


def source_spectra(findings: ImageFindings) -> np.ndarray:
    """Give the fluxes and their errors, shape (2, source, channel), as `channel_fluxes` does."""
    sources, cube = findings.sources, findings.noise.channels
    found = np.full((2, len(sources), cube.shape[0]), np.nan, np.float32)
    components = np.concatenate([sources.gaussians, sources.unlisted])
    for rows, *measured in channel_fluxes(len(sources), components, findings.noise):
        found[:, rows] = measured
    found *= cube.flux_scale(sources.rows["x"], sources.rows["y"])[:, None]
    return found


def write_spectra(findings: ImageFindings, folder: Path) -> None:
    found, cube = source_spectra(findings), findings.noise.channels
    row, channel = np.indices(found.shape[1:]).reshape(2, -1)
    flux, error = found.reshape(2, -1)
    columns: dict[str, Column] = {
        "id": (findings.ids[row], None, "The source"),
        "channel": (channel, None, "Zero-based channel of the input"),
        "frequency": (cube.spectral.frequency_at(channel), u.Hz, "Observed frequency"),
    }
    if np.isnan(cube.jy_per_pixel).all():
        columns["sum"] = (flux, None, "Sum of the fitted pixels, in the file's own unit")
        columns["sum_err"] = (error, None, "One-sigma error of sum")
        flux = error = flux * np.nan
    columns["flux_density"] = (flux, u.Jy, "Of the source's Gaussians, fitted to this channel")
    columns["flux_density_err"] = (error, u.Jy, "One-sigma error of flux_density")
    write_ecsv(described_table(columns, table_meta(findings.cube)), folder / "spectra.ecsv")
