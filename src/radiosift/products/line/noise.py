"""The noise that the search measured: as a spectrum, a map and a cube."""

from pathlib import Path

import numpy as np

from radiosift.core.windows import Window
from radiosift.io.tables.writing import write_ecsv
from radiosift.io.wcs.product_headers import Headers, content_cards
from radiosift.line.noise.model import NoiseModel
from radiosift.products.brightness import product_factor, product_unit
from radiosift.products.columns import described_table, table_meta
from radiosift.products.findings import LineFindings
from radiosift.products.images import stream_cube, stream_image
from radiosift.products.line.spectra import channel_columns


def noise_spectrum(noise: NoiseModel) -> np.ndarray:
    """Each channel's rms at a typical place, in the products' unit; NaN if it has no data."""
    return noise.channel_rms() * product_factor(noise.grid.cube)


def noise_map(noise: NoiseModel, y: slice, x: slice) -> np.ndarray:
    """The rms of a typical channel at each pixel of a window; NaN where there are no data."""
    spectrum = noise.channel_rms()
    live = np.flatnonzero(spectrum > 0)
    total, count = np.zeros((2, y.stop - y.start, x.stop - x.start), np.float32)
    if not len(live):
        return total + np.nan
    # The pattern drifts slowly along the band, so a few channels show it.
    for z in live[len(live) * np.array([1, 3, 5]) // 6].tolist():
        (plane,) = noise.rms((slice(z, z + 1), y, x))
        known = ~np.isnan(plane)
        np.add(total, plane / np.float32(spectrum[z]), out=total, where=known)
        count += known
    count[count == 0] = np.nan
    return np.float32(np.median(noise_spectrum(noise)[live])) * total / count


def write_noise(findings: LineFindings, folder: Path) -> None:
    """noise-map.fits and noise-spectrum.ecsv, which hold nearly all that the noise cube does."""
    cube, unit = findings.cube, product_unit(findings.cube)
    cards = content_cards(unit, notes=["The rms noise of the median channel."])
    shape, cards = (1, *cube.shape[1:]), Headers(cube).sky() | cards
    stream_image(
        folder / "noise-map.fits", shape, lambda at: noise_map(findings.noise, *at[1:]), cards
    )
    columns = channel_columns(cube, np.arange(cube.shape[0]))
    columns["rms"] = (noise_spectrum(findings.noise), unit, "Noise at a typical place on the sky")
    write_ecsv(described_table(columns, table_meta(cube)), folder / "noise-spectrum.ecsv")


def write_noise_cube(findings: LineFindings, folder: Path) -> None:
    cube, factor = findings.cube, product_factor(findings.cube)

    def read(window: Window) -> np.ndarray:
        return findings.noise.rms(window) * factor[window[0], None, None]

    cards = content_cards(product_unit(cube), notes=["The rms noise of each voxel."])
    stream_cube(
        folder / "noise-cube.fits", cube.shape, np.float32, read, Headers(cube).cube() | cards
    )
