"""Point sources, written into each format by its own conventions, must come back."""

import sys
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from scipy.ndimage import map_coordinates

import radiosift
from radiosift.cli.image import image as command
from radiosift.errors import InputError
from radiosift.imaging import image

pytest.importorskip("finufft")

C = 299792458.0
CENTRE = SkyCoord(359.9 * u.deg, -40 * u.deg, frame="fk5")
SOURCE = CENTRE.directional_offset_by(60 * u.deg, 0.35 * u.deg)
FLUX = 2.5
JD = 2460000.5
PAIRS = np.transpose(np.triu_indices(12, 1))


@dataclass(frozen=True)
class Sky:
    """Twelve antennas over eight hours. Axes are (row, band, channel, hand)."""

    first_hz: tuple[float, ...] = (1.40e9,)
    step_hz: float = 4e6
    spectrum: np.ndarray = field(default_factory=lambda: np.full(4, FLUX))
    source: SkyCoord = field(default_factory=SOURCE.copy)
    noise: float = 0.0
    spoil: bool = False

    @property
    def frequency(self):
        return np.add.outer(self.first_hz, self.step_hz * np.arange(len(self.spectrum)))

    def observe(self):
        """Baselines are antenna 1 - antenna 2, and the phase is the true geometric delay."""
        rng = np.random.default_rng(3)
        antennas = rng.normal(size=(12, 3)) @ [[80, 0, 0], [0, 80, 0], [0, 120, 150]]
        turns = np.repeat(np.radians(np.linspace(-60, 60, 12)), len(PAIRS))
        x, y, z = np.tile(antennas[PAIRS[:, 0]] - antennas[PAIRS[:, 1]], (12, 1)).T
        xyz = np.c_[x * np.cos(turns) - y * np.sin(turns), x * np.sin(turns) + y * np.cos(turns), z]
        towards = CENTRE.cartesian.xyz.value
        east = np.cross([0, 0, 1], towards) / np.cos(CENTRE.dec.rad)
        uvw = xyz @ np.transpose([east, np.cross(towards, east), towards])
        delay = xyz @ (self.source.cartesian.xyz.value - towards) / C
        values = self.spectrum * np.exp(2j * np.pi * np.multiply.outer(delay, self.frequency))
        # The source is polarised, so one hand alone is wrong.
        values = values[..., None] * [1.3, 0.7]
        values += self.noise * (rng.normal(size=(*values.shape, 2)) @ [1, 1j])
        weights = np.ones(values.shape)
        if self.spoil:
            values[::5, :, :, 0], weights[::5, :, :, 0] = 1e4, -1
            values[1::5], weights[1::5] = 100, 1e-7
            values[2::50] = np.nan
        return uvw, values, weights


def bookkeeping():
    first, second = np.tile(PAIRS, (12, 1)).T + 1
    return first, second, np.repeat(np.arange(12) / 36, len(PAIRS))


def write_ms(sky, path):
    tables = pytest.importorskip("casacore.tables")
    uvw, values, weights = sky.observe()
    rows, bands, channels, _ = values.shape
    first, second, _ = bookkeeping()
    extra = [
        tables.makearrcoldesc(name, zero, shape=[channels, 2], valuetype=kind)
        for name, zero, kind in (("DATA", 0j, "complex"), ("WEIGHT_SPECTRUM", 0.0, "float"))
    ]
    with tables.default_ms(str(path), tables.maketabdesc(extra)) as main:
        main.addrows(rows * bands)
        for name, column in {
            "UVW": uvw.repeat(bands, 0),
            "ANTENNA1": first.repeat(bands) - 1,
            "ANTENNA2": second.repeat(bands) - 1,
            "DATA_DESC_ID": np.tile(np.arange(bands), rows),
            "DATA": values.reshape(-1, channels, 2),
            "FLAG": weights.reshape(-1, channels, 2) < 0,
            "WEIGHT_SPECTRUM": abs(weights).reshape(-1, channels, 2),
        }.items():
            main.putcol(name, column)
    for name, columns in {
        "FIELD": {"NAME": ["target"], "PHASE_DIR": np.array([[[CENTRE.ra.rad, CENTRE.dec.rad]]])},
        "POLARIZATION": {"CORR_TYPE": np.array([[9, 12]])},
        "DATA_DESCRIPTION": {"SPECTRAL_WINDOW_ID": np.arange(bands)},
        "ANTENNA": {"DISH_DIAMETER": np.full(12, 20.0)},
        "SPECTRAL_WINDOW": {
            "CHAN_FREQ": sky.frequency,
            "CHAN_WIDTH": np.full((bands, channels), sky.step_hz),
            "MEAS_FREQ_REF": np.full(bands, 3),
        },
    }.items():
        with tables.table(str(path / name), readonly=False, ack=False) as table:
            table.addrows(len(next(iter(columns.values()))))
            for key, column in columns.items():
                table.putcol(key, column)
    return path


def extension(name, columns):
    return fits.BinTableHDU(Table(columns), name=name)


def describe_axes(header, first, axes):
    for number, (kind, value, step) in enumerate(axes, first):
        for stem, each in (("CTYPE", kind), ("CRVAL", value), ("CDELT", step), ("CRPIX", 1.0)):
            header[f"{stem}{number}"] = each


def write_uvfits(sky, path):
    uvw, values, weights = sky.observe()
    first, second, days = bookkeeping()
    data = np.stack([values.real, values.imag, weights], -1)[:, None, None]
    # As AIPS does: baselines are stored in wavelengths, and PSCAL turns them into seconds.
    parameters = [*(uvw.T / C * 1.4e9), 256.0 * first + second, days]
    names = ["UU---SIN", "VV---SIN", "WW---SIN", "BASELINE", "DATE"]
    hdu = fits.GroupsHDU(fits.GroupData(data, bitpix=-32, parnames=names, pardata=parameters))
    axes = [("COMPLEX", 1, 1), ("STOKES", -1, -1), ("FREQ", sky.first_hz[0], sky.step_hz)]
    axes += [("IF", 1, 1), ("RA", CENTRE.ra.deg, 1), ("DEC", CENTRE.dec.deg, 1)]
    describe_axes(hdu.header, 2, axes)
    hdu.header.update({"OBJECT": "target", "EPOCH": 2000.0, "DATE-OBS": "2023-02-25"})
    hdu.header.update(RESTFREQ=1420405751.768, XSCAL1=1 / 1.4e9, XSCAL2=1 / 1.4e9)
    hdu.header.update(XSCAL3=1 / 1.4e9, XZERO5=JD)
    setup = {
        "FRQSEL": [1],
        "IF FREQ": [np.subtract(sky.first_hz, sky.first_hz[0])],
        "CH WIDTH": [np.full(len(sky.first_hz), sky.step_hz)],
    }
    fits.HDUList([hdu, extension("AIPS FQ", setup)]).writeto(path)
    path.write_bytes(path.read_bytes().replace(b"XSCAL", b"PSCAL").replace(b"XZERO", b"PZERO"))
    return path


def write_idi(sky, path):
    uvw, values, weights = sky.observe()
    first, second, days = bookkeeping()
    rows, bands, channels, _ = values.shape
    columns = dict(zip(("UU", "VV", "WW"), uvw.T / C, strict=True))
    columns |= {"DATE": np.full(rows, JD), "TIME": days, "BASELINE": 256 * first + second}
    columns |= {"SOURCE_ID": np.full(rows, 2), "WEIGHT": weights[:, :, 0].reshape(rows, -1)}
    # The format's phases are the opposite of AIPS's.
    columns["FLUX"] = np.stack([values.real, -values.imag], -1).reshape(rows, -1).astype("f4")
    data = extension("UV_DATA", columns)
    data.header["MAXIS"] = 6
    data.header.update({f"MAXIS{n}": k for n, k in enumerate((2, 2, channels, bands, 1, 1), 1)})
    axes = [("COMPLEX", 1, 1), ("STOKES", -5, -1), ("FREQ", sky.first_hz[0], sky.step_hz)]
    describe_axes(data.header, 1, [*axes, ("BAND", 1, 1), ("RA", 0, 0), ("DEC", 0, 0)])
    setup = {
        "FREQID": [1],
        "BANDFREQ": [sky.frequency.min(axis=1) - sky.first_hz[0]],
        "CH_WIDTH": [np.full(bands, abs(sky.step_hz))],
        "SIDEBAND": [np.full(bands, np.sign(sky.step_hz))],
    }
    sources = {"SOURCE_ID": [1, 2], "SOURCE": ["calibrator", "target"], "EQUINOX": ["J2000"] * 2}
    sources |= {"RAEPO": [10, CENTRE.ra.deg], "DECEPO": [10, CENTRE.dec.deg]}
    primary = fits.PrimaryHDU(header=fits.Header({"DATE-OBS": "2023-02-25"}))
    tables = [extension("FREQUENCY", setup), extension("SOURCE", sources), data]
    fits.HDUList([primary, *tables]).writeto(path)
    return path


every_format = pytest.mark.parametrize("write", [write_ms, write_uvfits, write_idi])


def peak(path, plane=0):
    """The position and height of the maximum, between the pixels."""
    data, header = fits.getdata(path, header=True, memmap=False)
    top = np.unravel_index(np.nanargmax(data[plane]), data.shape[1:])
    y, x = np.mgrid[-1:1:101j, -1:1:101j].reshape(2, -1) + np.c_[list(top)]
    values = map_coordinates(data[plane].astype(float), [y, x], order=5)
    return WCS(header).celestial.pixel_to_world(
        x[values.argmax()], y[values.argmax()]
    ), values.max()


def assert_source(path, done, source=SOURCE, flux=FLUX, plane=0):
    place, height = peak(path, plane)
    assert place.separation(source).arcsec < 0.05 * done.pixel_arcsec
    assert height == pytest.approx(flux, rel=0.002)


@every_format
@pytest.mark.parametrize("spoil", [False, True])
def test_a_point_source_comes_back_and_bad_samples_do_not(write, spoil, tmp_path):
    given = write(Sky(first_hz=(1.40e9, 1.45e9), spoil=spoil), tmp_path / "in")
    done = image(given, tmp_path / "out.fits", threads=1)
    assert done.shape[0] == 1
    assert done.samples == 8 * (792 - spoil * (159 + 16))
    assert_source(tmp_path / "out.fits", done)


@every_format
def test_the_w_term_is_corrected(write, tmp_path):
    far = CENTRE.directional_offset_by(225 * u.deg, 2.5 * u.deg)
    sky = Sky(source=far)
    phase = 2 * np.pi * sky.observe()[0][:, 2] * 1.4e9 / C * (1 - np.cos(np.radians(2.5)))
    assert np.cos(phase).mean() < 0.2
    done = image(write(sky, tmp_path / "in"), tmp_path / "out.fits", size=800, threads=1)
    assert_source(tmp_path / "out.fits", done, far)


@every_format
@pytest.mark.parametrize("step", [1e5, -1e5])
def test_a_cube_has_each_channel_at_its_frequency(write, step, tmp_path):
    sky = Sky(first_hz=(1.4e9, 1.4e9 + 3 * step), step_hz=step, spectrum=np.array([1.0, 2, 3]))
    done = image(write(sky, tmp_path / "in"), tmp_path / "out.fits", size=192, threads=1)
    cube = radiosift.open_cube(tmp_path / "out.fits")
    assert cube.spectral.frequency_hz == pytest.approx(np.sort(sky.frequency.ravel()), abs=1)
    assert cube.unit == u.Jy / u.beam
    for plane, place in enumerate(np.argsort(sky.frequency.ravel())):
        assert_source(tmp_path / "out.fits", done, flux=sky.spectrum[place % 3], plane=plane)


def test_a_cube_does_not_depend_on_the_threads(tmp_path):
    given = write_uvfits(Sky(step_hz=1e5, noise=3), tmp_path / "in")
    for threads in (1, 3):
        image(given, tmp_path / f"{threads}.fits", size=32, threads=threads)
    assert (tmp_path / "1.fits").read_bytes() == (tmp_path / "3.fits").read_bytes()


def test_chunks_add_up_to_the_whole(tmp_path, monkeypatch):
    for write, module in ((write_uvfits, "fits_file"), (write_ms, "measurement_set")):
        given = write(Sky(noise=3, spoil=True), tmp_path / module)
        image(given, tmp_path / "whole.fits", size=64, overwrite=True)
        monkeypatch.setattr(f"radiosift.imaging.{module}.CHUNK_SAMPLES", 500)
        image(given, tmp_path / "parts.fits", size=64, overwrite=True)
        whole, parts = (
            fits.getdata(tmp_path / n, memmap=False) for n in ("whole.fits", "parts.fits")
        )
        np.testing.assert_allclose(parts, whole, atol=1e-3)


def test_the_beam_is_the_shape_of_a_point_source(tmp_path):
    done = image(write_uvfits(Sky(source=CENTRE), tmp_path / "in"), tmp_path / "out.fits", size=64)
    data, header = fits.getdata(tmp_path / "out.fits", header=True, memmap=False)
    places = WCS(header).celestial.pixel_to_world(*np.mgrid[:64, :64][::-1])
    turn = CENTRE.position_angle(places).rad - np.radians(header["BPA"])
    radius2 = CENTRE.separation(places).deg ** 2 * (
        (np.cos(turn) / header["BMAJ"]) ** 2 + (np.sin(turn) / header["BMIN"]) ** 2
    )
    assert done.beam.major_deg > 1.15 * done.beam.minor_deg
    assert np.abs(data[0] / FLUX - 0.5 ** (4 * radius2))[radius2 < 0.25].max() < 0.03


def test_channels_keep_their_own_beams_and_flagged_ones_are_blank(tmp_path):
    given = write_uvfits(Sky(step_hz=1e8), tmp_path / "in")
    add_flags(given, CHANS=[3, 3])
    done = image(given, tmp_path / "out.fits", mode="line", size=32)
    beams = Table.read(tmp_path / "out.fits", "BEAMS")["BMAJ"]
    assert beams[0] / beams[3] == pytest.approx(1.7 / 1.4, rel=0.01)
    assert done.notes[-1].endswith("data: 1.")
    blank = np.isnan(radiosift.open_cube(tmp_path / "out.fits").read()).all(axis=(1, 2))
    assert blank.tolist() == [False, False, True, False]


def add_flags(path, idi=False, **changes):
    entry = {"SOURCE": 0, "SUBARRAY": 0, "FREQ ID": -1, "TIME RANGE": [0.0, 0.0], "IFS": [1, 0]}
    if idi:
        entry = {"SOURCE_ID": 2, "ARRAY": 0, "FREQID": 0, "TIMERANG": [0.0, 0.0], "BANDS": 1}
    entry |= {"ANTS": [0, 0], "CHANS": [0, 0], "PFLAGS": [1, 1, 1, 1]} | changes
    hdu = extension("FLAG" if idi else "AIPS FG", {key: [value] for key, value in entry.items()})
    fits.append(path, hdu.data, hdu.header, verify=False)


@pytest.mark.parametrize(
    ("write", "times"), [(write_uvfits, "TIME RANGE"), (write_idi, "TIMERANG")]
)
def test_a_flag_table_is_applied(write, times, tmp_path):
    given = write(Sky(), tmp_path / "in")
    add_flags(given, write is write_idi, ANTS=[3, 0], CHANS=[2, 4], **{times: [0.01, 0.06]})
    assert image(given, tmp_path / "out.fits", size=16).samples == 792 * 4 - 11 * 3 * 2


def test_find_measures_a_line_in_the_cube(tmp_path):
    line = 0.5 * np.exp(-0.5 * ((np.arange(48) - 20) / 3) ** 2)
    near = CENTRE.directional_offset_by(300 * u.deg, 0.08 * u.deg)
    given = write_uvfits(Sky(step_hz=7e4, spectrum=line, source=near, noise=3), tmp_path / "in")
    image(given, tmp_path / "out.fits", size=96, threads=1)
    row = radiosift.find(tmp_path / "out.fits", threads=1).catalogue[0]
    assert SkyCoord(row["ra"], row["dec"]).separation(near).arcsec < 15
    assert row["frequency"].to_value(u.Hz) == pytest.approx(1.4e9 + 20 * 7e4, abs=7e4)
    assert row["flux_hz"].value == pytest.approx(line.sum() * 7e4, rel=0.25)


def test_a_measurement_set_is_left_as_it_was(tmp_path):
    given = write_ms(Sky(), tmp_path / "in.ms")
    (given / "OBSERVATION" / "table.lock").unlink()

    def state():
        return {each: each.stat().st_mtime_ns for each in (given, *given.rglob("*"))}

    before = state()
    image(given, tmp_path / "out.fits", size=16)
    assert state() == before
    assert fits.getheader(tmp_path / "out.fits")["SPECSYS"] == "BARYCENT"
    with pytest.raises(InputError, match="is inside the input"):
        image(given, given / "out.fits")


def test_the_command_says_what_it_did_and_did_not(tmp_path, capsys):
    given = write_idi(Sky(), tmp_path / "in")
    command(
        given, tmp_path / "out.fits", field="target", channels="1:2", pixel="0.2arcmin", size=32
    )
    shown = capsys.readouterr().out
    assert "32 x 32 pixels of 12 arcsec, 1 channel, from 1584 visibilities" in shown
    assert "does not calibrate or deconvolve" in shown
    assert fits.getheader(tmp_path / "out.fits")["CRVAL3"] == 1.406e9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"field": "calibrator"}, r"--field from 2 \(target\)"),
        ({"band": 2}, "no band 2"),
        ({"channels": "9:"}, "0:3"),
        ({"channels": "all"}, "such as 100:199"),
        ({"mode": "line"}, "one even grid"),
        ({"pixel": "3 Jy"}, "--pixel"),
        ({"size": 10**6}, "--size"),
        ({"size": 4096, "pixel": "1deg"}, "w term"),
    ],
)
def test_bad_options_are_explained(options, message, tmp_path):
    given = write_idi(replace(Sky(), first_hz=(1.4e9, 1.45e9)), tmp_path / "in")
    with pytest.raises(InputError, match=message):
        image(given, tmp_path / "out.fits", **options)
    assert list(tmp_path.iterdir()) == [given]


@pytest.mark.parametrize("write", [write_uvfits, write_idi])
def test_a_damaged_file_is_imaged_or_explained(write, tmp_path):
    whole, rng = write(Sky(), tmp_path / "in").read_bytes(), np.random.default_rng(0)
    cards = [place for place in range(0, 20_000, 80) if whole[place + 8 : place + 10] == b"= "]
    damaged = [whole[:length] for length in (0, 100, 2880, len(whole) // 2)]
    for place in rng.choice(cards, 30):
        value = rng.choice([b"0", b"-1", b"7", b"'text'", b"1E30", b""])
        damaged.append(whole[: place + 10] + value.rjust(70) + whole[place + 80 :])
    for content in damaged:
        (tmp_path / "in").write_bytes(content)
        try:
            image(tmp_path / "in", tmp_path / "out.fits", size=16)
        except InputError as error:
            assert "\n" not in str(error)
        else:
            (tmp_path / "out.fits").unlink()
        assert list(tmp_path.iterdir()) == [tmp_path / "in"]


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "finufft", None)
    with pytest.raises(InputError, match=r"pip install 'radiosift\[image\]"):
        image(write_idi(Sky(), tmp_path / "in"), tmp_path / "out.fits")


@pytest.mark.parametrize("name", ["uv-test.fits", "idi-test.fits"])
def test_files_from_another_writer(name, data, tmp_path):
    done = image(data / "formats" / name, tmp_path / "out.fits", size=64)
    assert done.samples == 10 * 418
    assert np.isfinite(fits.getdata(tmp_path / "out.fits", memmap=False)).all()


def peak_and_centre(path):
    out = path.with_name("dirty.fits")
    image(path, out, size=32, pixel="10arcsec", mode="continuum", overwrite=True)
    data, header = fits.getdata(out, header=True)
    return data.max(), SkyCoord(header["CRVAL1"], header["CRVAL2"], unit="deg", frame="fk5")


@pytest.mark.parametrize(("convention", "gain"), [("sum", 2), ("avg", 1)])
def test_a_stated_polarisation_convention_is_followed(convention, gain, tmp_path):
    uvfits = write_uvfits(Sky(source=CENTRE), tmp_path / "a.uvfits")
    card = fits.Card("POLCONV", convention).image.encode()
    uvfits.write_bytes(
        uvfits.read_bytes().replace(fits.Card("OBJECT", "target").image.encode(), card)
    )
    assert peak_and_centre(uvfits)[0] == pytest.approx(gain * FLUX, rel=1e-3)
    path = write_ms(Sky(source=CENTRE), tmp_path / "a.ms")
    with sys.modules["casacore.tables"].table(str(path), readonly=False, ack=False) as main:
        main.putkeyword("pyuvdata_polconv", convention)
    assert peak_and_centre(path)[0] == pytest.approx(gain * FLUX, rel=1e-3)


@pytest.mark.parametrize(
    ("telescope", "converted", "gain"), [("ASKAP", False, 2), ("ASKAP", True, 1), ("VLA", False, 1)]
)
def test_askap_is_imaged_at_its_beam_and_with_its_flux(telescope, converted, gain, tmp_path):
    path = write_ms(Sky(source=CENTRE), tmp_path / "a.ms")
    tables = sys.modules["casacore.tables"]
    with tables.table(str(path), readonly=False, ack=False) as main:
        for name, value in (("FEED1", 1), ("FEED2", 1), ("TIME", 5000.0)):
            main.putcol(name, np.full(main.nrows(), value))
    with tables.table(str(path / "OBSERVATION"), readonly=False, ack=False) as table:
        table.addrows(1)
        table.putcell("TELESCOPE_NAME", 0, telescope)
    # Another beam, then this one at another time, then the one that applies.
    offsets = np.radians([[0.5, 0.5], [1, 1], [2, -1.5]])[:, None].repeat(2, axis=1)
    feeds = {"FEED_ID": [0, 1, 1], "TIME": [5e3, 1e3, 5e3], "INTERVAL": [1e3] * 3}
    with tables.table(str(path / "FEED"), readonly=False, ack=False) as table:
        table.addrows(3)
        for name, values in (feeds | {"BEAM_OFFSET": offsets}).items():
            table.putcol(name, np.array(values))
        if converted:
            table.addcols(tables.makescacoldesc("INSTRUMENT_RECEPTOR_ANGLE", 0.0))
    beam = CENTRE.directional_offset_by(180 * u.deg, 1.5 * u.deg)
    beam = beam.directional_offset_by(270 * u.deg, 2 * u.deg)
    peak, centre = peak_and_centre(path)
    assert peak == pytest.approx(gain * FLUX, rel=1e-3)
    assert centre.separation(beam if telescope == "ASKAP" else CENTRE) < 0.01 * u.arcsec
