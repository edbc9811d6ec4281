"""A beam that changes across the field, or from channel to channel."""

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from scipy import ndimage

import radiosift
from radiosift import InputError, Quality
from radiosift.cli import main
from radiosift.core.gaussians import add_gaussians, determinants, shape_matrices

SIDE, PIXEL, RMS = 400, 2 / 3600, 1e-4
SKY = {"CTYPE1": "RA---SIN", "CRVAL1": 30.0, "CRPIX1": SIDE / 2, "CDELT1": -PIXEL}
SKY |= {"CTYPE2": "DEC--SIN", "CRVAL2": -40.0, "CRPIX2": SIDE / 2, "CDELT2": PIXEL}
PLACES = np.mgrid[30:SIDE:68, 30:SIDE:68].reshape(2, -1).T + 0.3


def true_beam(x, y):
    """The axes in pixels, which grow by half across the field, and an angle that passes 0."""
    return 4.4 * (1 + x / SIDE / 2), 3.6 * (1 + y / SIDE / 2), (60 * x / SIDE - 30) % 180


def beam_map(planes=3, scale=PIXEL, **cards):
    """On a coarse Galactic grid."""
    centre = WCS(SKY).pixel_to_world(SIDE / 2, SIDE / 2).galactic
    header = {"CTYPE1": "GLON-TAN", "CRVAL1": centre.l.deg, "CRPIX1": 16, "CDELT1": -20 * PIXEL}
    header |= {"CTYPE2": "GLAT-TAN", "CRVAL2": centre.b.deg, "CRPIX2": 16, "CDELT2": 20 * PIXEL}
    places = WCS(header).pixel_to_world(*np.indices((32, 32))[::-1])
    major, minor, angle = true_beam(*WCS(SKY).world_to_pixel(places))
    values = np.array([scale * major, scale * minor, angle], np.float32)
    return fits.PrimaryHDU(values[:planes], fits.Header(header | cards))


def drawn(flux, size=0.0, places=PLACES):
    """Sources of `flux` Jy and FWHM `size` pixels, each through the beam at its place."""
    major, minor, angle = true_beam(*places.T)
    beams = shape_matrices({"major": major, "minor": minor, "angle": np.radians(angle + 90)})
    ellipses, pixels = beams + size**2 * np.eye(2), np.zeros((SIDE, SIDE), np.float32)
    peaks = flux * np.sqrt(determinants(beams) / determinants(ellipses))
    add_gaussians(pixels, places, peaks, ellipses, RMS / 1000)
    return pixels


def noise(width=4.8, seed=0, shape=(SIDE, SIDE)):
    white = np.random.default_rng(seed).standard_normal(shape, np.float32)
    smooth = ndimage.gaussian_filter(white, width / 3.33, mode="wrap", axes=(-2, -1))
    return RMS * smooth / smooth.std()


def image(pixels, **cards):
    return fits.PrimaryHDU(pixels, fits.Header(SKY | {"BUNIT": "Jy/beam"} | cards))


def at_places(rows, places=PLACES):
    apart = np.hypot(rows["x"] - places[:, :1], rows["y"] - places[:, 1:])
    assert apart.min(axis=1).max() < 2
    return rows[apart.argmin(axis=1)]


@pytest.fixture(scope="module")
def beams(tmp_path_factory):
    path = tmp_path_factory.mktemp("beams") / "psf.fits"
    beam_map().writeto(path)
    return path


@pytest.mark.parametrize("snr", [30, 200, 1e4])
def test_points_stay_unresolved_under_a_beam_that_varies_by_half(beams, snr):
    result = radiosift.find(image(noise() + drawn(snr * RMS)), beam=beams)
    rows = at_places(result.catalogue)
    assert np.sum(result.catalogue["snr"] > 6) == len(PLACES)
    assert rows["flux"].value == pytest.approx(snr * RMS, rel=0.01, abs=3.5 * RMS)
    assert rows["peak"].value == pytest.approx(snr * RMS, rel=0.01, abs=3.5 * RMS)
    assert np.all(rows["flags"] & Quality.UNRESOLVED)
    assert set(rows["kind"]) == {"compact"}
    assert not np.any([rows[name].value for name in ("major", "minor", "extent")])


@pytest.mark.parametrize("size", [3, 12])
def test_resolved_sources_have_their_flux_and_size_under_it(beams, size):
    flux, places = 500 * RMS * (1 + size**2 / 20), PLACES[::2]
    rows = radiosift.find(image(noise() + drawn(flux, size, places)), beam=beams).components
    rows = at_places(rows, places)
    assert rows["flux"].value == pytest.approx(flux, rel=0.02)
    for axis in ("major", "minor"):
        assert rows[axis].to_value(u.deg) == pytest.approx(size * PIXEL, rel=0.06)


def test_line_fluxes_use_the_local_beam(beams):
    places, line = PLACES[[0, 5, 30, 35]], np.exp(-0.5 * ((np.arange(32) - 16) / 2) ** 2)
    pixels = noise(shape=(32, SIDE, SIDE)) + line[:, None, None] * drawn(100 * RMS, 0, places)
    axis = {"CTYPE3": "VRAD", "CUNIT3": "km/s", "CRVAL3": 0.0, "CRPIX3": 16, "CDELT3": 15.0}
    cube = image(pixels.astype(np.float32), **axis, RESTFRQ=1420405752.0)
    rows = at_places(radiosift.find(cube, beam=beams).catalogue, places)
    assert rows["flux"].value == pytest.approx(100 * RMS * line.sum() * 15, rel=0.03)


def test_the_command_takes_a_map_with_blanks(tmp_path):
    planes = beam_map()
    planes.data[:, 15, 15], planes.data[:, :2] = np.nan, 0
    planes.writeto(tmp_path / "psf.fits")
    image(noise() + drawn(0.1)).writeto(tmp_path / "a.fits")
    words = [tmp_path / "a.fits", "--beam", tmp_path / "psf.fits", "-o", tmp_path / "out"]
    assert main(["find", *map(str, words)]) == 0
    rows = at_places(Table.read(tmp_path / "out" / "catalogue.ecsv"))
    assert np.array(rows["flux"]) == pytest.approx(0.1, rel=0.03)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"planes": 2}, "needs three"),
        ({"scale": 2}, "in degrees"),
        ({"scale": 0}, "is blank"),
        ({"CRVAL2": 10.0}, "does not overlap"),
    ],
)
def test_a_map_that_cannot_be_the_beam_is_refused(changes, message, tmp_path):
    beam_map(**changes).writeto(tmp_path / "psf.fits")
    with pytest.raises(InputError, match=message):
        radiosift.open_cube(image(noise()), beam=tmp_path / "psf.fits")


@pytest.mark.parametrize("index", [-2, -0.8, 1])
@pytest.mark.parametrize("size", [0, 8])
def test_sub_bands_with_unequal_beams_give_the_mean_flux_and_no_halo(index, size):
    hertz = 1e9 + 1e8 * np.arange(8)
    widths, fluxes = 6e9 / hertz, (hertz / 1.35e9) ** index
    radius2 = np.sum((np.indices((160, 160)) - 80.3) ** 2, axis=0)
    cards = {"CTYPE3": "FREQ", "CRVAL3": 1e9, "CDELT3": 1e8, "CRPIX3": 1}
    planes = np.zeros((8, 160, 160), np.float32)
    for n, (width, flux) in enumerate(zip(widths, fluxes, strict=True)):
        cards |= {f"BMAJ{n + 1}": width * PIXEL, f"BMIN{n + 1}": width * PIXEL}
        seen = width**2 + size**2
        planes[n] = flux * width**2 / seen * 16 ** (-radius2 / seen) + noise(width, n, (160, 160))
    rows = radiosift.find(image(planes, **cards)).catalogue
    (row,) = rows[rows["snr"] > 6]
    assert row["flux"].value == pytest.approx(fluxes.mean(), rel=0.01)
    assert row["components"] == 1
    assert row["major"].to_value(u.deg) == pytest.approx(size * PIXEL, rel=0.03)
    assert row["spectral_index"] == pytest.approx(index, abs=0.01)
