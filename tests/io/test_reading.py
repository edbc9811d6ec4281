"""One sky, many spellings, one answer."""

import gzip
from functools import cache

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import FK4, FK5, Galactic, SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from hypothesis import given
from hypothesis import strategies as st
from skies import galaxy, sky

import radiosift
from radiosift import InputError, open_cube
from radiosift.core.beam import Beam
from radiosift.core.spectral_axis import C_KMS, HI_HZ
from radiosift.io.formats.fits_rice import RiceRows
from radiosift.io.notes import Caution
from radiosift.io.region import parse_region
from radiosift.io.results import SearchedInput

MOCK = sky(galaxy(22, 20, 26, 400, beams=3), galaxy(48, 40, 52, 11), shape=(72, 56, 64))
ORIGINAL = MOCK.hdu()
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


def stokes_fourth(hdu):
    hdu.header.update(CTYPE4="STOKES", CRVAL4=2, CRPIX4=1, CDELT4=-1)
    hdu.data = np.stack([-hdu.data, hdu.data])


def unnamed_degenerate_axes(hdu):
    hdu.data = hdu.data[None, None]


def more_wcs_axes_than_data_axes(hdu):
    hdu.header.update(WCSAXES=4, CTYPE4="STOKES", CRVAL4=1, CRPIX4=1, CDELT4=1)


def megahertz(hdu):
    header = hdu.header
    header.update(CUNIT3="MHz", CRVAL3=header["CRVAL3"] / 1e6, CDELT3=header["CDELT3"] / 1e6)


def megahertz_unsaid(hdu):
    megahertz(hdu)
    del hdu.header["CUNIT3"]


def capital_hertz(hdu):
    hdu.header.update(CUNIT3="HZ", SPECSYS3=hdu.header.pop("SPECSYS"))
    hdu.header.rename_keyword("RESTFRQ", "RESTFREQ")


def velocity_without_velref_or_unit(hdu):
    aips_radio_velocity(hdu)
    hdu.header["CRVAL3"] *= 1e3
    hdu.header["CDELT3"] *= 1e3
    del hdu.header["VELREF"], hdu.header["CUNIT3"]


def per_steradian(hdu):
    hdu.data /= 1e6 * np.pi / (4 * np.log(2)) * np.radians(hdu.header["BMAJ"]) ** 2
    hdu.header["BUNIT"] = "MJy/sr"


def negative_longitude(hdu):
    hdu.header["CRVAL1"] -= 360


def ncp(hdu):
    hdu.header.update(CTYPE1="RA---NCP", CTYPE2="DEC--NCP")


def turned_into(hdu, frame):
    """Move the reference point to another frame; return the turn that keeps the sky in place."""
    centre = SkyCoord(hdu.header["CRVAL1"], hdu.header["CRVAL2"], unit="deg")
    north = centre.directional_offset_by(0, 1 * u.arcmin).transform_to(frame)
    centre = centre.transform_to(frame)
    hdu.header.update(CRVAL1=centre.spherical.lon.deg, CRVAL2=centre.spherical.lat.deg)
    del hdu.header["RADESYS"]
    return -centre.position_angle(north).rad


def galactic_with_crota(hdu):
    angle = turned_into(hdu, Galactic())
    hdu.header.update(CTYPE1="GLON-SIN", CTYPE2="GLAT-SIN", CROTA2=np.degrees(angle))


def b1950_with_pc(hdu):
    angle = turned_into(hdu, FK4())
    cos, sin = np.cos(angle), np.sin(angle)
    hdu.header.update(EPOCH="B1950", PC1_1=cos, PC1_2=sin, PC2_1=-sin, PC2_2=cos)


def j1900_with_cd(hdu):
    angle, step = turned_into(hdu, FK5(equinox="J1900")), hdu.header["CDELT2"]
    cos, sin = step * np.cos(angle), step * np.sin(angle)
    hdu.header.update(RADESYS="FK5", EQUINOX=1900.0, CD1_1=-cos, CD1_2=-sin, CD2_1=-sin, CD2_2=cos)


def doubles(hdu):
    hdu.data = hdu.data.astype(float)


def long_integers(hdu):
    hdu.data = np.rint(hdu.data * 1e9).astype(np.int64)
    hdu.header.update(BSCALE=1e-9, BLANK=-(2**63))


def integers_with_many_zeros(hdu):
    hdu.scale("int16", bscale=5e-5, bzero=0)


def fpacked(hdu):
    extension = fits.CompImageHDU(
        hdu.data, hdu.header, quantize_level=16, quantize_method=1, dither_seed=1
    )
    hdu.data = None
    return extension


def spelled(respell, path, hdu=ORIGINAL):
    hdu = hdu.copy()
    extension = respell(hdu)
    fits.HDUList([hdu] if extension is None else [hdu, extension]).writeto(path)
    return path


def sources(source):
    """Pixels of the original that the rows' sky positions fall on, and the rows."""
    result = radiosift.find(source, threads=1)
    rows, wcs = result.catalogue, result.cube.sky
    lon, lat = (rows[name] for name in (("l", "b") if "l" in rows.colnames else ("ra", "dec")))
    assert np.all((lon >= 0) & (lon < 360 * u.deg))
    place = wcs.pixel_to_world(*wcs.wcs_world2pix(lon, lat, 0))
    return np.array(WCS(ORIGINAL.header).celestial.world_to_pixel(place)), rows


@cache
def expected():
    return sources(ORIGINAL)


def assert_same_sources(source):
    (places, rows), (true_places, true) = sources(source), expected()
    assert len(rows) == len(true) == 2
    assert np.hypot(*(places - true_places)).max() < 0.1
    channel = C_KMS * MOCK.telescope.channel_hz / HI_HZ * u.km / u.s
    assert np.abs(rows["velocity"] - true["velocity"]).max() < 0.1 * channel
    for name in ("flux", "flux_hz"):
        np.testing.assert_allclose(rows[name].value, true[name].value, rtol=0.01)
    for name in ("w20", "peak"):
        assert rows[name][0].value == pytest.approx(true[name][0].value, rel=0.01)
    return rows


TURNED = [galactic_with_crota, b1950_with_pc, j1900_with_cd]


@pytest.mark.parametrize(
    "respell",
    [
        *(stokes_third, stokes_fourth, latitude_first, unnamed_degenerate_axes),
        *(more_wcs_axes_than_data_axes, beam_in_history, beams_table),
        *(millijansky, kelvin, per_pixel, per_steradian),
        *(descending, aips_radio_velocity, aips_optical_velocity, velocity_without_velref_or_unit),
        *(megahertz, megahertz_unsaid, capital_hertz),
        *(cd_matrix, negative_longitude, ncp, *TURNED),
        *(scaled_integers, long_integers, integers_with_many_zeros, doubles),
        *(in_extension, tile_compressed, fpacked),
    ],
)
def test_rows_do_not_depend_on_the_files_dialect(respell, tmp_path):
    rows = assert_same_sources(spelled(respell, tmp_path / "cube.fits"))
    if respell not in TURNED:
        assert abs(rows["pa_kin"][0] - expected()[1]["pa_kin"][0]) < 1 * u.deg


def test_angles_run_from_the_north_of_the_files_frame(tmp_path):
    path = spelled(galactic_with_crota, tmp_path / "cube.fits")
    turn = sources(path)[1]["pa_kin"][0] - expected()[1]["pa_kin"][0]
    assert (turn.value + fits.getval(path, "CROTA2") + 180) % 360 == pytest.approx(180, abs=1)


@pytest.mark.parametrize(("lon", "lat"), [(0, 10), (40, 90), (200, -89.99)])
def test_a_field_across_zero_or_at_a_pole(lon, lat):
    hdu = ORIGINAL.copy()
    hdu.header.update(CRVAL1=lon, CRVAL2=lat)
    rows, true = radiosift.find(hdu, threads=1).catalogue, expected()[1]
    assert np.all((rows["ra"] >= 0) & (rows["ra"] < 360 * u.deg))
    places = WCS(hdu.header).celestial.wcs_world2pix(rows["ra"], rows["dec"], 0)
    np.testing.assert_allclose(places, [true["x"], true["y"]], atol=0.01)
    np.testing.assert_allclose(rows["flux"].value, true["flux"].value, rtol=1e-3)


def opened(*dropped, shape=(4, 8, 8), table=None, **cards):
    header = ORIGINAL.header.copy()
    for key in dropped:
        del header[key]
    header.update(cards)
    hdu = fits.PrimaryHDU(np.ones(shape, np.float32), header)
    return open_cube(fits.HDUList([hdu] if table is None else [hdu, table]))


def test_beam_area_and_brightness_temperature():
    cards = {"BMAJ": 30 / 3600, "BMIN": 30 / 3600, "CDELT1": -6 / 3600, "CDELT2": 6 / 3600}
    cube = opened(**cards, BUNIT="K (Tmb)", CRVAL3=HI_HZ, CRPIX3=1)
    assert cube.pixels_per_beam[0] == pytest.approx(28.327, abs=1e-3)
    assert 1 / cube.jy_per_beam[0] == pytest.approx(673.05, abs=0.01)


@pytest.mark.parametrize(
    ("cards", "optical", "frame"),
    [
        ({"CTYPE3": "VRAD", "SPECSYS3": "LSRD"}, 6122.5, "LSRD"),
        ({"CTYPE3": "VELO-LSR"}, 6122.5, "LSRK"),
        ({"CTYPE3": "VELO-LSR", "VELREF": 257}, 6122.5, "LSRK"),
        ({"CTYPE3": "VELO-HEL", "VELREF": 2}, 6000, "BARYCENT"),
        ({"CTYPE3": "FELO-HEL"}, 6000, "BARYCENT"),
        ({"CTYPE3": "VELO"}, 6061.3, ""),
    ],
)
def test_velocity_conventions(cards, optical, frame):
    axis = opened("SPECSYS", **cards, CUNIT3="KM/S", CRVAL3=6000, CRPIX3=1, CDELT3=5).spectral
    assert axis.redshift[0] * C_KMS == pytest.approx(optical, abs=0.05)
    assert axis.frame == frame


def test_rest_frequencies_that_differ_or_are_absent():
    cube = opened(RESTFREQ=1.4e9)
    assert cube.spectral.rest_frequency_hz == HI_HZ
    assert [isinstance(each, Caution) and "--rest-frequency" in each for each in cube.repairs] == [
        True
    ]
    assert opened(RESTFRQ=1420.4).spectral.rest_frequency_hz is None
    hdu = ORIGINAL.copy()
    del hdu.header["RESTFRQ"]
    result = radiosift.find(hdu, threads=1)
    for name in ("frequency", "flux_hz"):
        assert u.allclose(result.catalogue[name], expected()[1][name], rtol=1e-6)
    assert result.catalogue["velocity"].mask.all()
    assert "--rest-frequency" in "".join(result.run["notes"])


def test_a_partial_cd_matrix_is_completed_from_cdelt():
    cube, step = opened("CDELT1", CD1_1=-0.001, CDELT2=0.001), MOCK.telescope.channel_hz
    np.testing.assert_allclose(cube.sky.pixel_scale_matrix, [[-0.001, 0], [0, 0.001]])
    np.testing.assert_allclose(np.diff(cube.spectral.frequency_hz), step)


@pytest.mark.parametrize(
    ("dropped", "cards", "cause"),
    [
        (["CDELT2"], {}, "no pixel size"),
        (["CDELT3"], {}, "CDELT3"),
        (["CRVAL3"], {}, "CRVAL3"),
        (["CTYPE3", "CUNIT3"], {}, "Set CTYPE3"),
        ([], {"CRVAL1": "12:00:00"}, "CRVAL1 that is not a number"),
        ([], {"CTYPE3": "STOKES", "CRVAL3": -5, "CRPIX3": 1, "CDELT3": -1}, "none is Stokes I"),
    ],
)
def test_what_wcslib_would_guess_is_refused(dropped, cards, cause):
    with pytest.raises(InputError, match=cause):
        opened(*dropped, **cards)


@pytest.mark.parametrize(
    ("dropped", "cards"),
    [
        (["CRPIX1"], {}),
        ([], {"A_ORDER": 2}),
        ([], {"CASAMBM": True}),
        ([], {"BMAJ": 30.0, "BMIN": 30.0}),
        (["CUNIT3"], {"CTYPE3": "VRAD", "CRVAL3": 900.0, "CDELT3": 5.0}),
    ],
)
def test_a_doubtful_reading_is_marked(dropped, cards):
    (repair,) = opened(*dropped, **cards).repairs
    assert isinstance(repair, Caution)


def test_a_doubt_is_a_note_of_the_search():
    hdu = ORIGINAL.copy()
    hdu.header.update(A_ORDER=2, BUNIT="JY/BEAM")
    run = radiosift.find(hdu, threads=1).run
    assert [note[:5] for note in run["repairs"] if note in run["notes"]] == ["A_ORD"]


def test_numbers_may_be_in_quotes():
    cube = opened(BMAJ="0.01", BMIN="0.005", BPA="30", RESTFRQ="1.5E9")
    assert (str(cube.beam), cube.spectral.rest_frequency_hz) == ("36 x 18 arcsec at 30 deg", 1.5e9)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("MJY/BEAM", "mJy/beam"),
        ("MJY/PIXEL", "mJy/pix"),
        ("UJY/BEAM", "uJy/beam"),
        ("JY/PIX", "Jy/pix"),
        ("MJY/SR", "MJy/sr"),
    ],
)
def test_units_in_capitals(written, meant):
    assert opened(BUNIT=written).unit == u.Unit(meant)


@pytest.mark.parametrize(
    ("text", "ra", "dec"),
    [
        ("ra=0.1:0.102,dec=-30.051:-30.05", (0.1, 0.102), (-30.051, -30.05)),
        ("ra=0.2:0.1,dec=-29.9:-30", (0.1, 0.2), (-30, -29.9)),
        ("ra=359.9:0.05", (-0.1, 0.05), (-90, 90)),
        ("dec=-30.0315:-30.03", (-180, 180), (-30.0315, -30.03)),
    ],
)
def test_a_sky_region_is_the_box_of_its_pixels(text, ra, dec):
    cube = opened(shape=(1, 700, 900), CRVAL1=0, CRPIX1=450, CRPIX2=350, CDELT1=-6e-4, CDELT2=6e-4)
    lon, lat = cube.sky.wcs_pix2world(*np.meshgrid(range(900), range(700)), 0)
    lon = (lon + 180) % 360 - 180
    y, x = np.nonzero((lon >= ra[0]) & (lon <= ra[1]) & (lat >= dec[0]) & (lat <= dec[1]))
    region = parse_region(text, cube)
    assert (region.y, region.x) == (slice(y.min(), y.max() + 1), slice(x.min(), x.max() + 1))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("dithering", [-1, 1, 2])
def test_rice_rows_are_what_astropy_decodes(dithering, dtype, tmp_path):
    data = np.random.default_rng(0).normal(size=(2, 3, 20, 50)).astype(dtype)
    data[0, 0, 3], data[0, 1, 4], data[0, 1, 5, :9], data[0, 2, 6, 7] = np.nan, 2.5, np.nan, 0
    hdu = fits.CompImageHDU(data, ORIGINAL.header, quantize_method=dithering, dither_seed=9990)
    hdu.writeto(tmp_path / "a.fz")
    cube, true = open_cube(tmp_path / "a.fz"), fits.getdata(tmp_path / "a.fz")
    fetch = cube.store.fetch
    assert isinstance(fetch, RiceRows)
    for index in (np.s_[0, 0:3, 0:20, 0:50], np.s_[1, 1:2, 3:9, 7:30]):
        np.testing.assert_array_equal(fetch(index), true[index].astype("f4"))


def test_ncp_keeps_its_slant():
    cards = {"CRVAL2": 60.0, "CRPIX1": 1, "CRPIX2": 1, "CDELT1": -0.5, "CDELT2": 0.5}
    sky = opened(CTYPE1="RA---NCP", CTYPE2="DEC--NCP", **cards).sky
    true = np.degrees(np.arccos(np.cos(np.radians(60)) - np.radians(0.5) * np.sin(np.radians(60))))
    assert sky.wcs_pix2world(0, 1, 0)[1] == pytest.approx(true, abs=1e-8)


def test_beam_keywords_come_before_the_last_history_entry():
    history = "AIPS   CLEAN BMAJ=  2.0000E-03 BMIN=  1.0000E-03 BPA=-140.24"
    assert opened(HISTORY=history).beam.major_deg == ORIGINAL.header["BMAJ"]
    assert str(opened(BMAJ=-1, HISTORY=history).beam) == "7.2 x 3.6 arcsec at 40 deg"
    assert opened(BMAJ=-1).beam is opened(BMAJ=30.0, BMIN=30.0).beam is None


def test_each_channel_has_its_own_beam_and_bad_rows_are_blank():
    widths = np.array([9, 9, 9, 9, 1e-38, 20, np.nan, 10])
    columns = [widths, widths, np.zeros(8), [3, 2, 1, 0] * 2, [0] * 4 + [1] * 4]
    table = fits.BinTableHDU(
        np.rec.fromarrays(columns, names="BMAJ,BMIN,BPA,CHAN,POL"), name="BEAMS"
    )
    cards = {"CTYPE4": "STOKES", "CRVAL4": 2, "CDELT4": -1, "CDELT1": -1 / 3600, "CDELT2": 1 / 3600}
    cube = opened(shape=(2, 4, 8, 8), table=table, **cards)
    np.testing.assert_allclose(cube.pixels_per_beam[[0, 2]], [113.309, 453.236], rtol=1e-5)
    np.testing.assert_array_equal(cube.read()[:, 3, 3], [1, np.nan, 1, np.nan])


def test_a_searched_cube_keeps_its_own_beams_unless_another_was_given(tmp_path):
    path = spelled(beams_table, tmp_path / "cube.fits")
    own, given = (
        SearchedInput(path=path, is_continuum=False, beam=beam, rest_frequency=None).open()
        for beam in (open_cube(path).beam, Beam(40 / 3600, 30 / 3600, 10))
    )
    np.testing.assert_array_equal(own.pixels_per_beam, open_cube(path).pixels_per_beam)
    assert str(given.beam) == "40 x 30 arcsec at 10 deg"


def test_without_a_beam_fluxes_are_masked():
    hdu = ORIGINAL.copy()
    hdu.header["BMAJ"] = -1
    result = radiosift.find(hdu, threads=1)
    assert result.catalogue["x"][0] == pytest.approx(22, abs=0.5)
    assert result.catalogue["flux"].mask.all()
    assert "--beam" in "".join(result.run["notes"])


@pytest.mark.parametrize("respell", [scaled_integers, integers_with_many_zeros, fpacked])
def test_rounded_data_keep_padding_apart_from_measured_zeros(respell, tmp_path):
    hdu, (y, x) = ORIGINAL.copy(), np.mgrid[:56, :64]
    padding = np.broadcast_to((np.hypot(x - 32, y - 28) > 26) | (y > 50), hdu.shape).copy()
    padding[5] = True
    hdu.data[padding] = 0
    cube = open_cube(spelled(respell, tmp_path / "cube.fits", hdu))
    data = cube.read()
    assert not data[padding].any()
    assert np.mean(data[~padding] == 0) < 1e-3
    np.testing.assert_allclose(data, hdu.data, atol=1e-4)
    for window in (np.s_[3:9, 20:21, 0:9], np.s_[0:72, 45:56, 50:53]):
        np.testing.assert_array_equal(cube.read(window), data[window])


def test_blank_integers(tmp_path):
    hdu = fits.PrimaryHDU(np.array([[3, -99]], np.int16))
    hdu.header.update(BSCALE=0.5, BZERO=1, BLANK=-99)
    hdu.writeto(tmp_path / "image.fits")
    with fits.open(tmp_path / "image.fits") as hdus:
        for source in (tmp_path / "image.fits", hdu, hdus):
            np.testing.assert_array_equal(open_cube(source).read(), [[[2.5, np.nan]]])
        assert "data" not in vars(hdus[0])


@pytest.mark.parametrize("blank", [0, np.nan, np.inf, -3.4e38])
def test_padding_over_half_the_field_makes_no_rows(blank):
    hdu = ORIGINAL.copy()
    hdu.data[:, 34:], hdu.data[:, :, 38:], hdu.data[60:63] = blank, blank, blank
    (row,) = radiosift.find(hdu, threads=1).catalogue
    assert row["flux"].value == pytest.approx(expected()[1]["flux"][0].value, rel=0.03)


def test_more_than_two_to_the_31_voxels(tmp_path):
    header = MOCK.telescope.header((600, 2048, 2048)).tostring().encode()
    with (tmp_path / "sparse.fits").open("wb") as file:
        file.write(header)
        file.seek(len(header) + 4 * (600 * 2048**2 - 1))
        file.write(np.array(7, ">f4").tobytes())
    corner = open_cube(tmp_path / "sparse.fits").read(np.s_[599:, 2047:, 2046:])
    np.testing.assert_array_equal(corner, [[[0, 7]]])


@pytest.mark.parametrize(
    ("shape", "dropped", "hertz"),
    [
        ((1, 32, 40), [], 1.4e9),
        ((32, 40), [], 1.4e9),
        ((32, 40), ["CTYPE3", "CUNIT3"], HI_HZ),
        ((32, 40), ["CTYPE3", "CUNIT3", "RESTFRQ"], np.nan),
    ],
)
def test_an_image_is_a_cube_of_one_channel(shape, dropped, hertz, tmp_path):
    hdu = fits.PrimaryHDU(ORIGINAL.data[26, :32, :40].reshape(shape), ORIGINAL.header)
    hdu.header.update(CRVAL3=1.4e9, CRPIX3=1)
    for key in dropped:
        del hdu.header[key]
    radiosift.compress(hdu, tmp_path / "image.jph", error=0.1, threads=1)
    radiosift.extract(tmp_path / "image.jph", tmp_path / "image.fits")
    for source in (hdu, tmp_path / "image.jph", tmp_path / "image.fits"):
        cube = open_cube(source)
        np.testing.assert_allclose(cube.read(), ORIGINAL.data[26:27, :32, :40], atol=1e-3)
        np.testing.assert_allclose(cube.spectral.frequency_at(np.zeros(1)), hertz)
        assert cube.beam.major_deg == pytest.approx(hdu.header["BMAJ"])
        assert radiosift.find(source).run["mode"] == "continuum"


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
