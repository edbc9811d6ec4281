"""One sky, many spellings, one answer."""

import gzip

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from skies import galaxy, sky

import radiosift
from radiosift import InputError
from radiosift.spectral import C_KMS, HI_HZ

MOCK = sky(galaxy(30, 24, 36, 400, beams=3), shape=(72, 56, 64))
KEYS = ("CTYPE", "CUNIT", "CRVAL", "CRPIX", "CDELT")


def stokes_third(hdu):
    for key, value in zip(KEYS, ("STOKES", "", 1, 1, 1), strict=True):
        hdu.header[f"{key}4"], hdu.header[f"{key}3"] = hdu.header[f"{key}3"], value
    hdu.data = np.stack([hdu.data, -hdu.data], axis=1)


def latitude_first(hdu):
    for key in KEYS:
        hdu.header[f"{key}1"], hdu.header[f"{key}2"] = hdu.header[f"{key}2"], hdu.header[f"{key}1"]
    hdu.data = hdu.data.transpose(0, 2, 1)


def cd_matrix(hdu):
    hdu.header["CD1_1"], hdu.header["CD2_2"] = hdu.header.pop("CDELT1"), hdu.header.pop("CDELT2")


def descending(hdu):
    hdu.data = hdu.data[::-1]
    hdu.header["CDELT3"] *= -1
    hdu.header["CRPIX3"] = len(hdu.data) + 1 - hdu.header["CRPIX3"]


def aips_radio_velocity(hdu):
    header = hdu.header
    header.update(CTYPE3="VELO-LSR", CUNIT3="KM/S", VELREF=257, BUNIT="JY/BEAM", CUNIT1="DEGREE")
    header.update(
        CRVAL3=C_KMS * (1 - header["CRVAL3"] / HI_HZ), CDELT3=-C_KMS * header["CDELT3"] / HI_HZ
    )


def aips_optical_velocity(hdu):
    header, ratio = hdu.header, HI_HZ / hdu.header["CRVAL3"]
    step = -C_KMS * 1e3 * ratio * header["CDELT3"] / header["CRVAL3"]
    header.update(CTYPE3="FELO-HEL", CUNIT3="M/S", CRVAL3=C_KMS * 1e3 * (ratio - 1), CDELT3=step)


def beam_in_history(hdu):
    major, minor = hdu.header.pop("BMAJ"), hdu.header.pop("BMIN")
    hdu.header["HISTORY"] = "AIPS   CLEAN BMAJ=  1.0000E-01 BMIN=  1.0000E-01 BPA=   0.00"
    hdu.header["HISTORY"] = f"AIPS   CLEAN BMAJ=  {major:.4E} BMIN=  {minor:.4E} BPA=-140.24"


def beams_table(hdu):
    widths = np.full(len(hdu.data), 3600 * hdu.header.pop("BMAJ"))
    widths[3] = np.nan
    return fits.BinTableHDU(
        np.rec.fromarrays([widths, widths, 0 * widths], names="BMAJ,BMIN,BPA"), name="BEAMS"
    )


def millijansky(hdu):
    hdu.data *= 1e3
    hdu.header["BUNIT"] = "beam-1 mJy"


def kelvin(hdu):
    area = np.pi / (4 * np.log(2)) * (hdu.header["BMAJ"] * u.deg) ** 2
    frequency = MOCK.telescope.frequencies(len(hdu.data)) * u.Hz
    hdu.data *= (1 * u.Jy / area).to_value(u.K, u.brightness_temperature(frequency))[:, None, None]
    hdu.header["BUNIT"] = "K (Tmb)"


def per_pixel(hdu):
    hdu.data /= np.pi / (4 * np.log(2)) * MOCK.telescope.beam_pix**2
    hdu.header["BUNIT"] = "JY/PIXEL"


def scaled_integers(hdu):
    hdu.scale("int16", bscale=1e-5, bzero=0.01)


def in_extension(hdu):
    extension = fits.ImageHDU(hdu.data, hdu.header)
    hdu.data = None
    return extension


def tile_compressed(hdu):
    extension = fits.CompImageHDU(hdu.data, hdu.header, quantize_level=64)
    hdu.data = None
    return extension


@pytest.fixture(scope="module")
def expected():
    return radiosift.find(MOCK.hdu()).catalogue[0]


@pytest.mark.parametrize(
    "respell",
    [
        stokes_third,
        latitude_first,
        cd_matrix,
        descending,
        aips_radio_velocity,
        aips_optical_velocity,
        beam_in_history,
        beams_table,
        millijansky,
        kelvin,
        per_pixel,
        scaled_integers,
        in_extension,
        tile_compressed,
    ],
)
def test_row_does_not_depend_on_the_files_dialect(respell, expected, tmp_path):
    hdu = MOCK.hdu()
    extension = respell(hdu)
    fits.HDUList([hdu] if extension is None else [hdu, extension]).writeto(tmp_path / "cube.fits")
    (row,) = radiosift.find(tmp_path / "cube.fits").catalogue
    for name, tolerance in (
        ("ra", 0.2 * u.arcsec),
        ("dec", 0.2 * u.arcsec),
        ("velocity", 1 * u.km / u.s),
    ):
        assert abs(row[name] - expected[name]) < tolerance
    for name in ("flux", "flux_hz", "w20", "peak", "pa_kin"):
        assert row[name].value == pytest.approx(expected[name].value, rel=0.01)


@pytest.fixture(scope="module")
def good_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("good") / "cube.fits"
    sky(shape=(8, 12, 12)).write(path)
    return path.read_bytes()


def test_gzip(good_bytes, tmp_path):
    (tmp_path / "cube.FITS.GZ").write_bytes(gzip.compress(good_bytes))
    np.testing.assert_array_equal(
        radiosift.open_cube(tmp_path / "cube.FITS.GZ").read(), sky(shape=(8, 12, 12)).hdu().data
    )


@given(place=st.integers(0, 28 * 80), text=st.text("0123456789-.E' =ATX", min_size=1, max_size=6))
def test_damaged_header_opens_or_is_refused(good_bytes, tmp_path_factory, place, text):
    path = tmp_path_factory.mktemp("damaged") / "cube.fits"
    path.write_bytes(good_bytes[:place] + text.encode() + good_bytes[place + len(text) :])
    try:
        cube = radiosift.open_cube(path)
    except InputError as error:
        assert str(path) in str(error)
        assert "\n" not in str(error)
    else:
        assert cube.read().shape == cube.shape


@given(
    level=st.integers(0, 3),
    corner=st.tuples(st.integers(0, 3), st.integers(0, 4)),
    size=st.integers(1, 9),
)
def test_window_of_a_level_is_part_of_the_whole_level(level, corner, size):
    cube = sky(shape=(8, 29, 37)).cube()
    window = (slice(2, 4), *(slice(start, start + size) for start in corner))
    np.testing.assert_allclose(cube.read(window, level), cube.read(level=level)[window], atol=1e-9)


def test_levels_have_unit_gain_and_keep_pixel_centres():
    hdu = sky(shape=(8, 64, 64)).hdu()
    hdu.data[:] = np.arange(64)
    np.testing.assert_allclose(
        radiosift.open_cube(hdu).read(level=2)[0, 5, 3:-3], 4 * np.arange(3, 13), atol=1e-3
    )
