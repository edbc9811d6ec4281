"""FITS headers for what radiosift writes."""

from astropy.io import fits
from astropy.wcs import WCS

from radiosift.cube import Cube, Window


def sky_header(cube: Cube, window: Window | None = None) -> fits.Header:
    """Celestial coordinates and beam for a map of the cube, or of a window on it."""
    header = _cards(cube.sky if window is None else cube.sky[window[1:]])
    if cube.beam is not None:
        header["BMAJ"] = cube.beam.major_deg
        header["BMIN"] = cube.beam.minor_deg
        header["BPA"] = cube.beam.pa_deg
    return header


def cube_header(cube: Cube, window: Window | None = None) -> fits.Header:
    """`sky_header` plus the spectral axis as axis 3."""
    header = sky_header(cube, window)
    spectral = _cards(cube.spectral.wcs)
    header["WCSAXES"] = 3
    for key in ("CTYPE", "CUNIT", "CRVAL", "CRPIX", "CDELT"):
        if f"{key}1" in spectral:
            header[f"{key}3"] = spectral[f"{key}1"]
    if window is not None:
        header["CRPIX3"] -= window[0].start
    if "RESTFRQ" in spectral:
        header["RESTFRQ"] = spectral["RESTFRQ"]
    if cube.spectral.frame:
        header["SPECSYS"] = cube.spectral.frame
    return header


def _cards(wcs: WCS) -> fits.Header:
    header = wcs.to_header()
    header.remove("MJDREF", ignore_missing=True)
    return header
