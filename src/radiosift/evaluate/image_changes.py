"""Changes to a real image that leave its sky the same, and so should leave its sources the same."""

from collections.abc import Callable

import numpy as np
from astropy.io import fits
from scipy import ndimage

from radiosift.core.beam import Beam
from radiosift.core.cube import Cube
from radiosift.core.sampling import FWHM_PER_SIGMA

Change = Callable[[np.ndarray, Beam, float], tuple[np.ndarray, Beam]]
"""From pixels in Jy/beam, their beam and the side of one in degrees, to new pixels and beam."""


def changed_image(cube: Cube, change: Change) -> fits.PrimaryHDU:
    """Change an image that has one channel, square pixels, a beam and a unit."""
    assert cube.beam is not None
    side = float(np.sqrt(abs(np.linalg.det(cube.pixel_matrix))))
    pixels, beam = change(cube.read()[0] * cube.jy_per_beam[0], cube.beam, side)
    header = cube.sky.to_header()
    header.update(BUNIT="Jy/beam", BMAJ=beam.major_deg, BMIN=beam.minor_deg, BPA=beam.pa_deg)
    return fits.PrimaryHDU(pixels.astype(np.float32), header)


def _mirrored(pixels: np.ndarray, beam: Beam, side: float) -> tuple[np.ndarray, Beam]:
    return pixels[:, ::-1], Beam(beam.major_deg, beam.minor_deg, -beam.pa_deg)


def _smoothed(pixels: np.ndarray, beam: Beam, side: float) -> tuple[np.ndarray, Beam]:
    wider = Beam.from_matrix(beam.matrix + beam.minor_deg**2 * np.eye(2))
    soft = ndimage.gaussian_filter(np.nan_to_num(pixels), beam.minor_deg / side / FWHM_PER_SIGMA)
    return np.where(np.isfinite(pixels), soft * wider.area_deg2 / beam.area_deg2, np.nan), wider


CHANGES: dict[str, Change] = {
    "mirrored": _mirrored,
    "padded": lambda pixels, beam, _: (np.pad(pixels, ((37, 90), (61, 13))), beam),
    "cropped": lambda pixels, beam, _: (pixels[3:-2, 1:-4], beam),
    "raised": lambda pixels, beam, _: (pixels + np.nanstd(pixels), beam),
    "smoothed": _smoothed,
}
