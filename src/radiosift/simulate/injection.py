"""Mock galaxies added to a real cube as it is read."""

from dataclasses import dataclass, replace

import numpy as np
from astropy import units as u
from astropy.table import QTable
from scipy import fft, ndimage

from radiosift.core.beam import ellipse_axes, gaussian_area
from radiosift.core.cube import Cube
from radiosift.core.windows import Window
from radiosift.io.overlay import Overlay
from radiosift.simulate.galaxies import disc
from radiosift.simulate.population import Galaxy
from radiosift.simulate.stamps import Stamp, render, true_widths_kms, undo_deposit
from radiosift.simulate.telescope import Response, Telescope

# Log-uniform, so that every part of the selection function is sampled alike.
DIAMETER_BEAMS = (0.4, 8.0)
ROTATION_KMS = (20.0, 320.0)
SNR = (2.5, 18.0)

_UNITS = {"x": None, "y": None, "z": None, "snr": None, "flux": u.Jy * u.km / u.s}
_UNITS |= {"w20": u.km / u.s, "diameter": u.arcsec, "inclination": u.deg, "channel_kms": None}


@dataclass(frozen=True)
class InjectedStore:
    """`corners` and `ends` are the (channel, y, x) bounds of each stamp."""

    cube: Cube
    stamps: list[Stamp]
    corners: np.ndarray
    ends: np.ndarray
    primary_beam: Overlay | None

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.cube.shape

    def read(self, window: Window) -> np.ndarray:
        data = self.cube.read(window)
        starts, stops = np.array([(part.start, part.stop) for part in window]).T
        near = np.flatnonzero(np.all((self.corners < stops) & (self.ends > starts), axis=1))
        if len(near):
            sky = np.zeros_like(data)
            for number in near:
                self.stamps[number].add_to(sky, window, 1.0)
            if self.primary_beam is not None:
                sky *= np.nan_to_num(self.primary_beam.read(window))
            # Zeros are padding.
            np.add(data, sky, out=data, where=data != 0)
        return data


def with_stamps(cube: Cube, stamps: list[Stamp], primary_beam: Overlay | None) -> Cube:
    """The cube with stamps, in its own unit and dimmed by any primary beam, added as it is read."""
    corners = np.reshape([stamp.corner for stamp in stamps], (-1, 3))
    ends = corners + np.reshape([stamp.sky.shape for stamp in stamps], (-1, 3))
    return replace(cube, store=InjectedStore(cube, stamps, corners, ends, primary_beam))


def draw_galaxies(
    cube: Cube, places: np.ndarray, rms: np.ndarray, hanning: bool, rng: np.random.Generator
) -> tuple[list[Stamp], QTable]:
    """Discs at (x, y, z) `places`, around the detection limit for the noise `rms` at each.

    The cube needs a beam and a unit. The truth's `snr` assumes a usual noise spectrum.
    """
    assert cube.beam_pix is not None
    major, minor, angle = ellipse_axes(cube.beam_pix)
    telescope = Telescope(
        beam_pix=(major * minor) ** 0.5,
        beam_ratio=major / minor,
        beam_pa_deg=np.degrees(angle) - 90,
    )
    pixel_arcsec = 3600 * abs(np.linalg.det(cube.pixel_matrix)) ** 0.5
    stamps, rows = [], []
    for (x, y, z), noise in zip(places, rms, strict=True):
        beams, rotation, snr = (
            low * (high / low) ** rng.random() for low, high in (DIAMETER_BEAMS, ROTATION_KMS, SNR)
        )
        cloud = disc(rng, int(1000 + 200 * beams**2), rotation, np.degrees(np.arccos(rng.random())))
        galaxy = Galaxy(
            cloud=cloud,
            centre=np.array([z, y, x]),
            diameter_pix=beams * telescope.beam_pix,
            angle_rad=rng.uniform(0, 2 * np.pi),
        )
        channel_kms = float(cube.spectral.width_at(z))
        stamp = render(galaxy, telescope, channel_kms)
        beams_times_channels = snr * noise * (np.sqrt(8 / 3) if hanning else 1) / stamp.snr
        stamps.append(_observed(stamp, telescope, beams_times_channels, hanning))
        flux = beams_times_channels * gaussian_area(cube.beam_pix)
        flux *= cube.jy_per_pixel[round(z)] * channel_kms
        flux *= cube.flux_scale(np.array([x]), np.array([y]))[0]
        size = galaxy.diameter_pix * pixel_arcsec
        w20, _ = true_widths_kms(cloud)
        rows.append((x, y, z, snr, flux, w20, size, cloud.inclination_deg, channel_kms))
    truth = QTable(
        np.reshape(rows, (-1, len(_UNITS))), names=list(_UNITS), units=list(_UNITS.values())
    )
    truth.meta = {"beam_pix": telescope.beam_pix, "pixel_arcsec": pixel_arcsec}
    return stamps, truth


def _observed(stamp: Stamp, telescope: Telescope, flux: float, hanning: bool) -> Stamp:
    """The stamp as seen through the restoring beam."""
    pad = int(np.ceil(1.5 * telescope.beam_axes_pix[0]))
    sky = np.pad(stamp.sky, ((1, 1), (pad, pad), (pad, pad)))
    response = Response(telescope, sky.shape[1:])
    sky = fft.irfft2(fft.rfft2(sky) * response.clean * undo_deposit(response), sky.shape[1:])
    if hanning:
        sky = ndimage.convolve1d(sky, [0.25, 0.5, 0.25], axis=0, mode="constant")
    z, y, x = stamp.corner
    return replace(stamp, sky=np.float32(flux) * sky, corner=(z - 1, y - pad, x - pad))
