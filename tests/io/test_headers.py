"""Headers as other programs write them give the right numbers."""

import h5py
import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import radiosift
from radiosift import InputError, compress, extract, open_cube
from radiosift.core.spectral_axis import C_KMS, HI_HZ
from radiosift.io.formats.cutout_files import read_cutout
from radiosift.io.formats.miriad import _header as miriad_header
from radiosift.io.notes import Caution
from radiosift.io.tables.positions import pixel_positions

PIXEL = 6 / 3600
SIDE = 64
LINE = 0.05 * np.exp(-4 * np.log(2) * ((np.arange(40) - 20) / 8) ** 2)
LINE_JY_KMS = LINE.sum() * C_KMS * 5e4 / 1.41e9
SUB_BANDS = np.geomspace(9e8, 1.65e9, 8)
STOKES = {"CTYPE4": "STOKES", "CRVAL4": 1, "CDELT4": 1, "CRPIX4": 1}


def make(data, *extensions, **cards):
    """A 24-arcsec beam on 6-arcsec pixels. A card whose value is None is left out."""
    usual = {"BUNIT": "Jy/beam", "BMAJ": 4 * PIXEL, "BMIN": 4 * PIXEL, "BPA": 0.0}
    axes = [("RA---SIN", 150, -PIXEL, SIDE / 2 + 1), ("DEC--SIN", -30, PIXEL, SIDE / 2 + 1)]
    for n, axis in enumerate([*axes, ("FREQ", 1.41e9, 5e4, 21)][: data.ndim], 1):
        usual |= zip((f"CTYPE{n}", f"CRVAL{n}", f"CDELT{n}", f"CRPIX{n}"), axis, strict=True)
    usual |= {"RESTFRQ": HI_HZ} if data.ndim > 2 else {}
    header = fits.Header(
        {key: value for key, value in (usual | cards).items() if value is not None}
    )
    return fits.HDUList([fits.PrimaryHDU(data.astype("f4"), header), *extensions])


def flat(*extensions, shape=(40, 8, 8), **cards):
    return open_cube(make(np.ones(shape), *extensions, **cards))


def spot(wide=4.0, high=4.0):
    y, x = np.ogrid[:SIDE, :SIDE]
    return np.exp(-4 * np.log(2) * (((x - SIDE / 2) / wide) ** 2 + ((y - SIDE / 2) / high) ** 2))


def noise(planes=1, wide=4.0, high=4.0, seed=0):
    white = np.random.default_rng(seed).normal(size=(planes, SIDE, SIDE))
    smooth = ndimage.gaussian_filter(white, (0, high / 3.33, wide / 3.33), mode="wrap")
    return 3e-4 * smooth / smooth.std()


def brightest(source, **options):
    rows = radiosift.find(source, threads=1, **options).catalogue
    return rows[np.argmax(rows["snr"])]


def saved(hdus, path):
    hdus.writeto(path)
    return path


def cautions(cube):
    return " ".join(each for each in cube.repairs if isinstance(each, Caution))


def at_latitude(projection, latitude):
    """The cards, and the local pixel's width and height over the reference pixel's."""
    angle = np.radians(latitude)
    y, wide, high = {
        "CAR": (latitude, np.cos(angle), 1),
        "MER": (np.degrees(np.arctanh(np.sin(angle))), np.cos(angle), np.cos(angle)),
        "CEA": (np.degrees(np.sin(angle)), np.cos(angle), 1 / np.cos(angle)),
        "TAN": (np.degrees(np.tan(angle)), np.cos(angle), np.cos(angle) ** 2),
    }[projection]
    cards = {"CTYPE1": f"GLON-{projection}", "CTYPE2": f"GLAT-{projection}", "CRVAL2": 0.0}
    return cards | {"CRPIX2": SIDE / 2 + 1 - y / PIXEL}, wide, high


@pytest.mark.parametrize(("projection", "latitude"), [("CAR", -50), ("MER", 40), ("CEA", 35)])
def test_the_local_pixel_gives_fluxes_and_sizes(projection, latitude, tmp_path):
    cards, wide, high = at_latitude(projection, latitude)
    beam = 4 / wide, 4 / high
    result = radiosift.find(make(LINE[:, None, None] * spot(*beam) + noise(40, *beam), **cards))
    assert result.catalogue["flux"][0].value == pytest.approx(LINE_JY_KMS, rel=0.04)
    assert result.catalogue["major"][0].value < 8
    spectrum = result.spectrum(source=1)["flux_density_mask"].value
    assert spectrum.sum() == pytest.approx(LINE.sum(), rel=0.05)
    image = make(0.1 * spot(*beam) + noise(1, *beam)[0], **cards)
    assert brightest(image)["flux"].value == pytest.approx(0.1, rel=0.02)
    cutout = read_cutout(saved(image, tmp_path / "a.fits"))
    assert np.abs(cutout.pixel_matrix).max(axis=0) / PIXEL == pytest.approx([wide, high], rel=1e-3)


@pytest.mark.parametrize("projection", ["CAR", "MER", "CEA", "TAN"])
@pytest.mark.parametrize("unit", ["Jy/beam", "K", "MJy/sr", "Jy/pixel"])
def test_the_pixel_area_is_followed_across_a_field(projection, unit):
    cards, wide, high = at_latitude(projection, 45)
    cube = flat(shape=(2, SIDE, SIDE), **cards | {"CRPIX2": SIDE / 2 + 1}, BUNIT=unit)
    place = np.array([SIDE / 2]), np.array([SIDE + 1 - cards["CRPIX2"]])
    assert cube.flux_scale(*place) == pytest.approx(1 if "pixel" in unit else wide * high, rel=1e-3)
    assert cube.beam_pix_at(*place)[0].diagonal() ** 0.5 == pytest.approx(
        [4 / wide, 4 / high], 1e-3
    )


def test_fluxes_hold_from_the_equator_to_high_latitudes():
    latitudes, (y, x) = np.array([5, 25, 45]), np.ogrid[:256, :SIDE]
    data = np.vstack(noise(4))
    for latitude in latitudes:
        squares = ((x - 32) * np.cos(np.radians(latitude))) ** 2 + (y - latitude / 0.2) ** 2
        data += 0.1 * np.exp(-4 * np.log(2) * squares / 16)
    cards = at_latitude("CAR", 0)[0] | {"CRPIX2": 1, "CDELT1": -0.2, "CDELT2": 0.2}
    rows = radiosift.find(make(data, **cards, BMAJ=0.8, BMIN=0.8)).catalogue[:3]
    assert sorted(rows["b"].value) == pytest.approx(latitudes, abs=0.05)
    assert rows["flux"].value == pytest.approx(0.1, rel=0.025)
    assert rows["major"].value.max() < 0.2 * 0.8 * 3600


def test_an_interferometers_beam_is_fixed_in_its_pixels():
    place = np.array([32.0]), np.array([32 + np.degrees(0.5) / PIXEL])
    assert flat().flux_scale(*place) == 1
    assert flat(BUNIT="K").flux_scale(*place) == pytest.approx(1 / np.sqrt(0.75), rel=1e-3)


@pytest.mark.parametrize(("style", "first"), [("d", 1), ("04d", 1), ("d", 0)])
def test_numbered_beams_are_a_table_that_copies_keep(style, first, tmp_path):
    widths = np.linspace(4, 6, 40)
    widths[7] = 0
    cards = {
        f"{key}{first + z:{style}}": width * PIXEL
        for z, width in enumerate(widths)
        for key in ("BMAJ", "BMIN")
    }
    path = saved(make(np.ones((40, 8, 8)), **cards), tmp_path / "a.fits")
    assert np.isnan(open_cube(path).read()[7]).all()
    extract(path, tmp_path / "b.fits", region="z=30:")
    for cube in (open_cube(path), open_cube(tmp_path / "b.fits")):
        assert cube.pixels_per_beam[-10:] == pytest.approx(1.1331 * widths[-10:] ** 2, rel=1e-3)
    assert "40 numbered beams for 12 channels" in cautions(flat(shape=(12, 8, 8), **cards))


@pytest.mark.parametrize(
    ("unit", "width"),
    [("DEGREES", 4 * PIXEL), (None, 4 * PIXEL), (None, 24), ("Arcseconds", 24), ("ARCMIN", 0.4)],
)
@pytest.mark.parametrize("rows", [1, 40])
def test_beam_tables_in_any_unit(unit, width, rows, tmp_path):
    columns = [fits.Column(name, "E", unit, array=[width] * rows) for name in ("BMAJ", "BMIN")]
    hdus = make(
        np.ones((40, 8, 8)), fits.BinTableHDU.from_columns(columns, name="BEAMS"), BMAJ=None
    )
    extract(hdus, tmp_path / "a.fits")
    for cube in (open_cube(hdus), open_cube(tmp_path / "a.fits")):
        assert cube.beam.major_deg * 3600 == pytest.approx(24)


@pytest.mark.parametrize(
    ("cards", "history"),
    [
        ({"CLEANBMJ": 0.01, "CLEANBMN": 0.005, "CLEANBPA": 30}, []),
        (
            {},
            ["AIPS   CLEAN BMAJ= 1E-3 BMIN= 1E-3 BPA= 0", "CONVL BMAJ= 36. BMIN= 18. BPA= 30./Out"],
        ),
        ({}, ["CONVL BMAJ= 9.0 BMIN= 9.0 BPA= 0.0", "AIPS   CLEAN BMAJ= 1E-2 BMIN= 5E-3 BPA= 30"]),
        ({}, ["OTHER BMAJ = 36.0 BMIN = 18.0 BPA = 30.0"]),
    ],
)
def test_beams_in_other_cards(cards, history, tmp_path):
    hdus = make(np.ones((8, 8)), BMAJ=None, BMIN=None, BPA=None, **cards)
    for line in history:
        hdus[0].header.add_history(line)
    for opened in (open_cube(hdus), read_cutout(saved(hdus, tmp_path / "a.fits"))):
        assert str(opened.beam) == "36 x 18 arcsec at 30 deg"


def test_a_missing_beam_angle_is_said_only_where_it_matters():
    assert "BPA" in cautions(flat(BPA=None, BMIN=2 * PIXEL))
    assert not cautions(flat(BPA=None))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((each, "K") for each in ("K_Tb", "K Tmb", "K(T_MB)", "Kelvin", "K_RJ", "K [Ta*]", "k")),
        *((each, "mK") for each in ("mK (Tb)", "mK_Tb", "MK", "mKelvin")),
        ("JY/BM", "Jy / beam"),
        *((each, "None") for each in ("K (Tmb) km/s", "K km/s", "K (km/s)", "K_CMB", "K (CMB)")),
    ],
)
def test_spellings_of_the_unit(written, meant):
    assert str(flat(BUNIT=written).unit) == meant


def obit(terms=2, kind="SPECLNMF", **cards):
    bands = spot() * 0.1 * (SUB_BANDS[:, None, None] / 1.3e9) ** -0.7 + noise(8)
    # The image is a little off its sub-bands, to show which gave the flux.
    fitted = [0.11 * spot() + noise(seed=1)[0], *np.full((terms - 1, SIDE, SIDE), -0.7)]
    cards |= {f"FREQ{n:04}": hertz for n, hertz in enumerate(SUB_BANDS, 1)}
    cards |= {"CTYPE3": kind, "CRVAL3": 1.3e9, "CDELT3": 5e7, "CRPIX3": 1, "NTERM": terms}
    return make(np.concatenate([fitted, bands])[None], **cards, NSPEC=8, **STOKES)


@pytest.mark.parametrize(
    ("terms", "kind", "copy"),
    [(2, "SPECLNMF", None), (3, "FREQ", None), (2, "SPECLNMF", "b.fits"), (2, "SPECLNMF", "b.jph")],
)
def test_obit_gives_the_images_flux_and_the_sub_bands_index(terms, kind, copy, tmp_path):
    path = saved(obit(terms, kind), tmp_path / "a.fits")
    if copy:
        (extract if copy.endswith("fits") else compress)(path, tmp_path / copy)
    row = brightest(tmp_path / copy if copy else path)
    assert row.meta["frequency_hz"] == 1.3e9
    assert row["flux"].value == pytest.approx(0.11, rel=0.02)
    assert row["spectral_index"] == pytest.approx(-0.7, abs=0.03)


@pytest.mark.parametrize("peak", [0.01, 0.1, 1.0])
def test_numbered_beams_give_the_spectral_index_at_any_brightness(peak):
    hertz = 1e9 + 1e8 * np.arange(8)
    widths = 6e9 / hertz
    sky = peak * (hertz[:, None, None] / 1.35e9) ** -0.8 * [spot(w, w) for w in widths]
    cards = {"CRVAL3": 1e9, "CDELT3": 1e8, "CRPIX3": 1, "RESTFRQ": None}
    for n, width in zip(["", *range(1, 9)], [widths[0], *widths], strict=True):
        cards |= {f"BMAJ{n}": width * PIXEL, f"BMIN{n}": width * PIXEL, f"BPA{n}": 0.0}
    indices = []
    for seed in range(0, 64, 8):
        planes = sky + [noise(1, w, w, seed=seed + n)[0] for n, w in enumerate(widths)]
        indices.append(brightest(make(planes, **cards))["spectral_index"])
    # One index scatters by up to 2e-3 / peak, so this is three errors of the mean of eight.
    assert np.mean(indices) == pytest.approx(-0.8, abs=2e-3 / peak)


def test_parts_of_an_obit_cube(tmp_path):
    hdus = obit()
    extract(hdus, tmp_path / "a.fits", region="z=3:5")
    extract(open_cube(hdus), tmp_path / "b.fits", region="z=3:5")
    for part in (open_cube(tmp_path / "a.fits"), open_cube(tmp_path / "b.fits")):
        assert part.spectral.frequency_hz == pytest.approx(SUB_BANDS[3:6])
        assert np.array_equal(part.read(), hdus[0].data[0, 5:8])
    header, planes = hdus[0].header, hdus[0].data
    assert open_cube((planes[:, 2:], header)).spectral.frequency_hz == pytest.approx(SUB_BANDS)
    for kind, count in (("SPECLNMF", 1), ("SPECLNMF", 2), ("SPECLOGF", 5)):
        header["CTYPE3"] = kind
        image = open_cube((planes[:, :count], header))
        assert image.spectral.frequency_hz == [1.3e9]
        assert np.array_equal(image.read(), planes[0, :1])
    header.update(CTYPE3="SPECLNMF", NTERM=2, FREQ0003=0)
    with pytest.raises(InputError, match="NTERM and FREQnnnn"):
        open_cube(hdus)


# The example of FITS WCS Paper III, section 10.1: 9120 km/s barycentric, at the reference pixel.
TOPOCENTRIC = {"CRVAL3": 1.37835117405e9, "CDELT3": 9.765625e4, "RESTFRQ": 1.420405752e9}
RADIO_MS = 9.12e6 / (1 + 9120 / C_KMS)


@pytest.mark.parametrize(
    ("cards", "optical", "frame"),
    [
        ({"VELREF": 2, "ALTRVAL": 9.12e6, "ALTRPIX": 21}, 9120, "BARYCENT"),
        ({"VELREF": 1, "ALTRVAL": 9163771.50, "ALTRPIX": 19}, 9120, "LSRK"),
        ({"VELREF": 257, "ALTRVAL": RADIO_MS, "ALTRPIX": 21}, 9120, "LSRK"),
        ({"CTYPE3": "FREQ-HEL", "VOBS": 26.108}, 9120, "BARYCENT"),
        ({"CTYPE3": "FREQ-LSR", "VOBS": 26.108, "SPECSYS": "TOPOCENT"}, 9120, "LSRK"),
        ({"CTYPE3": "FREQ-OHEL", "VELR": 9.12e6}, 9120, "BARYCENT"),
        ({"CTYPE3": "FREQ-RLSR", "DRVAL3": RADIO_MS / 1e3, "DUNIT3": "KM/S"}, 9120, "LSRK"),
        ({"CTYPE3": "FREQ-OHEL"}, 9146.9, "TOPOCENT"),
        ({"VELREF": 2}, 9146.9, "TOPOCENT"),
        ({"VELREF": 2, "ALTRVAL": 5e6, "ALTRPIX": 21}, 9146.9, "TOPOCENT"),
        ({"VELREF": 2, "ALTRVAL": 9.12e6, "ALTRPIX": 21, "SPECSYS": "LSRK"}, 9146.9, "LSRK"),
    ],
)
def test_a_velocity_agrees_with_its_named_frame(cards, optical, frame, tmp_path):
    hdus = make(np.ones((40, 8, 8)), **TOPOCENTRIC, **cards)
    extract(hdus, tmp_path / "a.fits", region="z=15:")
    extract(open_cube(hdus), tmp_path / "b.fits", region="z=15:")
    for source in (hdus, tmp_path / "a.fits", tmp_path / "b.fits"):
        axis = open_cube(source).spectral
        assert (axis.redshift[-20] * C_KMS, axis.frame) == (pytest.approx(optical, abs=0.02), frame)


@pytest.mark.parametrize(
    ("cards", "optical", "frame"),
    [
        ({"CTYPE3": "VELO-F2V", "VELREF": 257, "SPECSYS": "LSRK"}, 6061.3, "LSRK"),
        ({"CTYPE3": "VELO-W2V", "VELREF": 2}, 6061.3, "BARYCENT"),
        ({"CTYPE3": "VELO-LSRK"}, 6122.5, "LSRK"),
        ({"CTYPE3": "VELO-LSRD"}, 6122.5, "LSRD"),
        ({"CTYPE3": "VELO-BAR", "VELREF": "2"}, 6000, "BARYCENT"),
        ({"CTYPE3": "VOPT-BARY"}, 6000, "BARYCENT"),
        ({"CTYPE3": "VRAD", "SPECSYS": "lsr"}, 6122.5, "LSRK"),
        ({"CTYPE3": "VRAD", "VELREF": 261}, 6122.5, "GEOCENTR"),
    ],
)
def test_spellings_of_a_velocity_axis(cards, optical, frame):
    axis = flat(**cards, CUNIT3="km/s", CRVAL3=6000, CDELT3=5).spectral
    assert (axis.redshift[20] * C_KMS, axis.frame) == (pytest.approx(optical, abs=0.05), frame)


def test_miriad_items_for_the_frame_and_the_fiducial_point():
    items = {"ctype1": "RA---SFL", "ctype2": "DEC--SFL", "ctype3": "FREQ-HEL"}
    header = miriad_header(items | {"xyzero": 1, "theta0": -30.0, "vobs": 3.0}, (4, 8, 8))
    assert [header[key] for key in ("PV1_0", "PV1_2", "VOBS", "SPECSYS")] == [1, -30, 3, "TOPOCENT"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    kind=st.sampled_from(["VRAD", "VOPT", "VOPT-F2W", "FELO-HEL", "VELO", "VELO-F2V"]),
    kms=st.floats(-3e3, 3e4),
    rest=st.floats(1e9, 3e9),
)
def test_a_rest_frequency_never_moves_what_was_observed(kind, kms, rest):
    cube = flat(CTYPE3=kind, CUNIT3="km/s", CRVAL3=kms, CDELT3=5)
    axis = open_cube(cube, rest_frequency=f"{rest}Hz").spectral
    assert axis.frequency_hz == pytest.approx(cube.spectral.frequency_hz, rel=2e-7)
    assert 1 + axis.redshift == pytest.approx(rest / cube.spectral.frequency_hz, rel=2e-7)


def test_a_rest_frequency_chooses_between_the_headers_own():
    cube = flat(CTYPE3="VOPT", CUNIT3="km/s", CRVAL3=900, CDELT3=5, RESTFREQ=1.6e9)
    assert open_cube(cube, rest_frequency="1.6GHz").spectral.redshift[20] * C_KMS == pytest.approx(
        900
    )


@pytest.mark.parametrize(
    ("shape", "cards", "hertz"),
    [
        ((8, 8), {}, 144e6),
        ((8, 8), {"RESTFRQ": 1.42e9}, 144e6),
        ((8, 8), {"FREQ": 1e9}, 144e6),
        ((1, 8, 8), {"CRVAL3": 1.0, "CDELT3": 1.0, "CRPIX3": 1, "RESTFRQ": None}, 144e6),
        ((1, 8, 8), {"CRPIX3": 1}, 1.41e9),
    ],
)
def test_an_image_takes_a_frequency_unless_its_axis_has_one(shape, cards, hertz):
    cube = open_cube(make(np.ones(shape), **cards), rest_frequency="144MHz")
    assert cube.spectral.frequency_hz == pytest.approx([hertz])
    assert ("--rest-frequency" in cautions(cube)) == (hertz != 144e6)


@pytest.mark.parametrize("scale", [1e14, 1e17])
@pytest.mark.parametrize("is_cube", [False, True])
def test_large_values_are_data(scale, is_cube):
    data = LINE[:, None, None] * spot() + noise(40) if is_cube else 0.1 * spot() + noise()[0]
    flux = brightest(make(scale * data))["flux"].value / scale
    assert flux == pytest.approx(brightest(make(data))["flux"].value, rel=0.01)


@pytest.mark.parametrize(("scale", "mark"), [(1, -1e20), (1, 1e30), (1e25, 1e30), (1e25, -3.4e38)])
def test_marks_of_blanks_are_not(scale, mark):
    data = scale * noise(3)
    data[:, :45] = mark
    assert np.array_equal(np.isnan(open_cube(make(data)).read()), data == mark)


def test_other_images_and_polarisations_are_named_and_can_be_taken(tmp_path):
    data = noise(12).reshape(4, 3, SIDE, SIDE)
    first = make(data, **STOKES)[0]
    hdus = fits.HDUList([first, fits.CompImageHDU(-first.data, first.header, name="SECOND")])
    path = saved(hdus, tmp_path / "a.fits")
    for source in (hdus, path):
        assert "left out HDU 1 (SECOND)" in cautions(open_cube(source))
    notes = " ".join(extract(path, tmp_path / "i.fits").notes)
    assert "Q, U, V" in notes and "SECOND" in notes
    extract(path, tmp_path / "v.fits", hdu="second", stokes="V")
    assert open_cube(tmp_path / "v.fits").read() == pytest.approx(-data[3], abs=3e-5)
    assert fits.getval(tmp_path / "v.fits", "CRPIX4") == -2
    with pytest.raises(InputError, match=r"no image '7'\. Choose from HDU 0, HDU 1"):
        extract(path, tmp_path / "no.fits", hdu=7)


@pytest.mark.parametrize("has_sky", [False, True])
def test_copies_of_a_cube_with_unknown_axes_open(has_sky, tmp_path):
    cube = open_cube(
        make(noise(5), CTYPE3="CHANNEL") if has_sky else (noise(5), {"CTYPE3": "CHANNEL"})
    )
    compress(cube, tmp_path / "a.jph")
    extract(tmp_path / "a.jph", tmp_path / "a.fits")
    copy = open_cube(tmp_path / "a.fits")
    if not has_sky:
        # As version 0.1 wrote it.
        fits.delval(tmp_path / "a.fits", "CTYPE3")
        assert open_cube(tmp_path / "a.fits").shape == cube.shape
    assert (copy.shape, copy.has_sky, copy.spectral.known) == (cube.shape, has_sky, False)


@pytest.mark.parametrize("shape", [(10**11, 8, 8), (4, 10**6, 10**6), (10**5, 2000, 2000)])
def test_an_hdf5_file_that_declares_more_than_it_holds_is_refused(shape, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("0/DATA", shape, "f4", chunks=(1, 8, 8))
    with pytest.raises(InputError, match="far more than it can hold"):
        open_cube(tmp_path / "a.h5")


def test_pybdsf_lists_carry_the_images_header(tmp_path):
    radiosift.find(make(0.1 * spot() + noise()[0])).write(tmp_path, products="pybdsf")
    comments = fits.getheader(tmp_path / "pybdsf.srl.fits", 1)["COMMENT"]
    cards = dict(line.split(" = ") for line in comments)
    assert [float(cards[key]) for key in ("NAXIS1", "CRVAL2", "CDELT1")] == pytest.approx(
        [SIDE, -30, -PIXEL]
    )


def test_a_distortion_that_moves_positions_is_refused():
    cards = {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 2, "B_ORDER": 2}
    assert flat(**cards, A_2_0=1e-6).has_sky
    for more in ({"A_2_0": 1e-3}, {"CPDIS1": "LOOKUP"}):
        with pytest.raises(InputError, match="Reproject"):
            flat(**cards, **more)


def test_a_line_flux_uses_the_pixel_at_its_source():
    """The field spans 19 degrees of latitude, and a temperature needs no beam."""
    cards = at_latitude("CAR", 0)[0] | {"CDELT1": -0.3, "CDELT2": 0.3, "BMAJ": 1.2, "BMIN": 1.2}
    data = LINE[:, None, None] * spot(6, 6) + noise(40)
    low, high = (
        brightest(make(data, **cards | {"CRPIX2": SIDE / 2 + 1 - latitude / 0.3}, BUNIT="K"))[
            "flux"
        ]
        for latitude in (0, 40)
    )
    assert (high / low).value == pytest.approx(np.cos(np.radians(40)), rel=0.02)


def test_pixels_that_follow_the_wavelength_give_the_right_position():
    # The line is at 1.41 GHz, and the pixels are those of 1.269 GHz.
    axis = {"CRVAL3": 1.269e9, "CRPIX3": 21 - 0.141e9 / 5e4, "CRPIX2": SIDE / 2 - 99}
    hdus = make(LINE[:, None, None] * spot() + noise(40), **axis, CELLSCAL="1/F")
    rows = radiosift.find(hdus).catalogue[:1]
    assert (rows["dec"].value + 30) / PIXEL == pytest.approx([90], abs=0.1)
    xyz = pixel_positions(rows["ra", "dec", "frequency"], open_cube(hdus), "")
    assert xyz[0] == pytest.approx([32, 32, 20], abs=0.1)
