"""Mock images with Gaussians placed by hand."""

import numpy as np
from astropy import units as u
from astropy.io import fits

from radiosift.core.beam import ellipse_matrix
from radiosift.core.gaussians import add_gaussians, peak_of
from radiosift.simulate import Telescope
from radiosift.simulate.continuum import MockImage

TELESCOPE = Telescope(beam_pix=4, pixel_arcsec=1.5, channel_hz=1e8, rms_jy=1e-4, noise_power=1)
RMS, BEAM = TELESCOPE.rms_jy, TELESCOPE.beam_matrix


def sky(*gaussians, shape=(240, 240), seed=5, telescope=TELESCOPE):
    """Noise, plus Gaussians as (x, y, flux in sigma[, major, minor in beams, angle in degrees])."""
    hdu = MockImage(shape=shape, telescope=telescope, groups=(), seed=seed).hdu()
    pixels, beam = hdu.data.reshape(shape).astype(np.float32), telescope.beam_matrix
    for x, y, flux, *size in gaussians:
        major, minor, angle = size or (0, 0, 0)
        ellipse = beam + telescope.beam_pix**2 * ellipse_matrix(major, minor, np.radians(angle))
        peak = peak_of(np.array([flux * RMS]), ellipse[None], beam)
        add_gaussians(pixels, np.array([[x, y]], float), peak, ellipse[None], 1e-3 * RMS)
    return fits.PrimaryHDU(pixels[None], hdu.header)


def changed(hdu, change):
    return fits.PrimaryHDU(change(hdu.data.copy()), hdu.header.copy())


def nearest(catalogue, x, y):
    distance = np.hypot(catalogue["x"] - x, catalogue["y"] - y)
    assert distance.min() < 4
    return catalogue[np.argmin(distance)]


def sigmas(flux):
    return flux.to_value(u.Jy) / RMS
