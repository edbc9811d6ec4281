"""Radio galaxies drawn from Gaussians, as arrays and as FITS files."""

import numpy as np
from astropy.io import fits
from scipy import ndimage

BEAM_ARCSEC = 5.4
RMS = 1.5e-4

_RAY = np.linspace(0, 1, 12)
# x and y in beams, width in beams, and peak.
BLOBS = {
    "compact": [(0, 0, 1, 1)],
    "FRII": [(side * x, 0, w, p) for side in (-1, 1) for x, w, p in ((6, 1.2, 1), (4.5, 2, 0.25))],
    "FRI": [(side * 6 * t, 0, 1 + t, 0.3 * (1 - t) ** 2 + 0.02) for side in (-1, 1) for t in _RAY],
    "bent": [(side * 4 * t**0.7, 6 * t**2, 1 + t, 0.25) for side in (-1, 1) for t in _RAY],
}


def galaxy(kind, side=101, pixel_arcsec=1.8, angle=0.0, snr=100.0, seed=None):
    """In Jy/beam; with noise if there is a `seed`."""
    beam = BEAM_ARCSEC / pixel_arcsec
    y, x = (np.indices((side, side)) - (side - 1) / 2) / beam
    places = (x + 1j * y) * np.exp(-1j * angle)
    image = sum(
        peak * 0.5 ** (4 * np.abs(places - (x + 1j * y)) ** 2 / width**2)
        for x, y, width, peak in BLOBS[kind]
    )
    image *= snr / image.max()
    if seed is not None:
        image += noise((side, side), beam, seed)
    return (image * RMS).astype(np.float32)


def noise(shape, beam_pix, seed):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), beam_pix / 3)
    return values / values.std()


def header(pixel_arcsec=1.8, **cards):
    """A card given as None is left out."""
    usual = {"BUNIT": "Jy/beam", "BMAJ": BEAM_ARCSEC / 3600, "BMIN": BEAM_ARCSEC / 3600}
    for axis, kind, sign in ((1, "RA---SIN", -1), (2, "DEC--SIN", 1)):
        usual |= {f"CTYPE{axis}": kind, f"CRVAL{axis}": 30.0, f"CRPIX{axis}": 1.0}
        usual[f"CDELT{axis}"] = sign * pixel_arcsec / 3600
    return fits.Header({key: value for key, value in (usual | cards).items() if value is not None})


def write(path, image, pixel_arcsec=1.8, **cards):
    path.parent.mkdir(parents=True, exist_ok=True)
    fits.writeto(path, image, header(pixel_arcsec, **cards), overwrite=True)
    return path
