"""Show FIRST's sources as other surveys would, and find them as a user would."""

import tempfile
from io import BytesIO
from pathlib import Path

import numpy as np
from astropy.io import fits
from morphology_impostors import beam_noise
from PIL import Image
from scipy import ndimage

import radiosift
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.morphology.own_light import background_and_rms
from radiosift.morphology.pictures import BEAM_PIX, FIRST_BEAM_ARCSEC

PIXEL_ARCSEC = FIRST_BEAM_ARCSEC / BEAM_PIX

_SIGMA_PIX = BEAM_PIX / FWHM_PER_SIGMA
_CLIPPED_AT_RMS, _SPECK_PIX, _SPECK_RMS = 3, 6, 0.35


def in_noise_units(image):
    return np.nan_to_num(image / background_and_rms(image)[1])


def unclipped(image, rng):
    """Give a clipped 8-bit image its pedestal and noise again, in units of that noise.

    The specks that noise left above the clipping level say how strong it was.
    """
    islands, _ = ndimage.label(image > 0)
    large = (np.bincount(islands.ravel()) >= _SPECK_PIX)[islands] & (image > 0)
    specks = image[(image > 0) & ~large]
    rms = np.median(specks) / _SPECK_RMS if len(specks) else rng.uniform(0.3, 2)
    pedestal = ndimage.gaussian_filter(ndimage.binary_dilation(large).astype(np.float32), 1)
    sky = image * large / min(rms, image.max() / 8) + _CLIPPED_AT_RMS * pedestal
    return (sky + beam_noise(rng, image.shape)).astype(np.float32)


def degraded(image, rng, beam=1.0, noise=1.0):
    """Multiply the noise of an unclipped image by `noise`, and then widen its beam `beam` times."""
    rms = background_and_rms(image)[1]
    noisier = image + rms * np.sqrt(noise**2 - 1) * beam_noise(rng, image.shape)
    return ndimage.gaussian_filter(noisier, _SIGMA_PIX * np.sqrt(beam**2 - 1)) * beam**2


def with_neighbours(image, rng):
    """Add up to three unrelated points, at least six beams from the middle."""
    y, x = np.indices(image.shape) - (len(image) - 1) / 2
    peak = image[np.hypot(x, y) < 30].max()
    for _ in range(rng.integers(4)):
        place = rng.uniform(6 * BEAM_PIX, 70) * np.exp(2j * np.pi * rng.random())
        squared = (x - place.real) ** 2 + (y - place.imag) ** 2
        image = image + peak * rng.lognormal(-1.5, 1) * np.exp(-0.5 * squared / _SIGMA_PIX**2)
    return image.astype(np.float32)


def through_jpeg(image, quality):
    file = BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=int(quality))
    return np.asarray(Image.open(file))


def write_image(path, image, beam=1.0):
    """Write FIRST's pixels, with a beam that is `beam` times FIRST's."""
    width = beam * FIRST_BEAM_ARCSEC / 3600
    header = {"BUNIT": "Jy/beam", "BMAJ": width, "BMIN": width}
    for axis, kind, sign in ((1, "RA---SIN", -1), (2, "DEC--SIN", 1)):
        header |= {f"CTYPE{axis}": kind, f"CDELT{axis}": sign * PIXEL_ARCSEC / 3600}
        header |= {f"CRVAL{axis}": 30.0, f"CRPIX{axis}": (image.shape[-axis] + 1) / 2}
    fits.writeto(path, image.astype(np.float32), fits.Header(header))
    return path


def search(image, beam, work):
    """Run `find` with its defaults, and give the new results folder in `work`."""
    folder = Path(tempfile.mkdtemp(dir=work))
    found = radiosift.find(write_image(folder / "image.fits", image, beam), threads=1)
    found.write(folder / "results", products="catalogue,mask")
    return folder / "results"


def row_at(catalogue, x, y):
    """Choose the brightest row whose box holds a place, or else the nearest row."""
    xs, ys, flux, left, right, bottom, top = (
        np.asarray(catalogue[name], float)
        for name in ("x", "y", "flux", "x_min", "x_max", "y_min", "y_max")
    )
    holds = (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
    return int(
        np.argmax(np.where(holds, flux, -np.inf) if holds.any() else -np.hypot(xs - x, ys - y))
    )
