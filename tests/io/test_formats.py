"""The same sky in every format. CASA images are written, and checked, by casacore."""

import gzip
import shutil
import struct
import subprocess
import sys
import warnings
from dataclasses import replace

import h5py
import numpy as np
import pytest
import test_reading as spellings
from astropy import units as u
from astropy.io import fits
from astropy.wcs import WCS
from starlink import Ast
from test_reading import ORIGINAL, assert_same_sources, spelled

import radiosift
from radiosift import InputError, open_cube
from radiosift.cli import main
from radiosift.core.spectral_axis import HI_HZ
from radiosift.io.overlay import Overlay


def casacore(module):
    return pytest.importorskip(f"casacore.{module}")


def as_gzip(source, path):
    path.write_bytes(gzip.compress(source.read_bytes(), 1))


def as_idia(source, path):
    data, header = fits.getdata(source, header=True)
    with h5py.File(path, "w") as file:
        file.create_dataset("0/DATA", data=data, chunks=True)
        for key in set(header) - {"HISTORY"}:
            value = header[key]
            file["0"].attrs[key] = np.bytes_(value) if isinstance(value, str) else value


def as_casa(source, path):
    image = casacore("images").image(str(source))
    image.saveas(str(path), newtileshape=(1, 5, 9, 7)[-image.ndim() :])


def as_lofar(source, path):
    def put(group, record):
        for key, value in record.items():
            if isinstance(value, dict):
                put(group.create_group(key), value)
            else:
                group.attrs[key] = (
                    np.bytes_(value or "__empty__") if isinstance(value, str) else value
                )

    image = casacore("images").image(str(source))
    info = image.info()
    with h5py.File(path, "w", userblock_size=32768) as file:
        file["map"], file["masks/mask0"] = np.nan_to_num(image.getdata()), ~image.getmask()
        put(file, {"coordinfo": {"coords": info["coordinates"]}, "imageinfo": info["imageinfo"]})
        put(file, {"unitinfo": {"units": info["unit"]}, "maskinfo": {"Image_defaultmask": "mask0"}})


def as_miriad(source, path):
    data, header = fits.getdata(source, header=True)
    items = {"naxis": data.ndim, "bunit": header["BUNIT"], "cellscal": "CONSTANT"}
    items |= {key: np.radians(header[key]) for key in ("bmaj", "bmin")}
    items |= {"restfreq": header["RESTFRQ"] / 1e9, "llrot": np.radians(header.get("CROTA2", 0))}
    spectral = {"Hz": 1e-9, "M/S": 1e-3}[header["CUNIT3"]]
    for axis, factor in enumerate([np.radians(1), np.radians(1), spectral, 1][: data.ndim], 1):
        items |= {f"{key}{axis}": header[f"{key}{axis}"] * factor for key in ("crval", "cdelt")}
        items |= {f"{key}{axis}": header[f"{key}{axis}"] for key in ("naxis", "ctype", "crpix")}
    packed = b""
    for name, value in items.items():
        if isinstance(value, str):
            item = struct.pack(">i", 1) + value.encode()
        else:
            item = (
                struct.pack(">ii", 2, value)
                if "naxis" in name
                else struct.pack(">iid", 5, 0, value)
            )
        packed += struct.pack("15sB", name.encode(), len(item)) + item + bytes(-len(item) % 16)
    path.mkdir()
    (path / "header").write_bytes(packed)
    (path / "image").write_bytes(struct.pack(">i", 4) + np.nan_to_num(data).astype(">f4").tobytes())
    good = np.pad(np.isfinite(data).ravel(), (0, -data.size % 31)).reshape(-1, 31)
    (path / "mask").write_bytes(np.r_[2, good @ 2 ** np.arange(31)].astype(">i4").tobytes())


def as_ndf(source, path):
    """Its FITS extension is stale, as after any crop."""
    data, header = fits.getdata(source, header=True)
    header["CUNIT3"] = header["CUNIT3"].replace("M/S", "m/s")
    frames = Ast.FitsChan([card.image for card in header.cards]).read()

    class Sink(list):
        def astsink(self, line):
            line = line.strip()
            self.extend(" +"[at > 0] + line[at : at + 31] for at in range(0, len(line), 31))

    lines = Sink()
    Ast.Channel(None, lines, "Comment=0,Full=-1").write(frames)
    header.update(CRPIX1=500, CRPIX3=-9)
    with h5py.File(path, "w") as file:
        file["DATA_ARRAY/DATA"] = np.nan_to_num(data, nan=np.finfo("f4").min)
        file["WCS/DATA"] = np.array([line.ljust(32) for line in lines], "S32")
        file["UNITS"] = np.bytes_(header.pop("BUNIT"))
        file["MORE/FITS"] = np.array([card.image for card in header.cards], "S80")


WRITERS = [as_gzip, as_idia, as_casa, as_lofar, as_miriad, as_ndf]


def converted(write, respell, folder, hdu=ORIGINAL):
    source = spelled(respell, folder / "source.fits", hdu)
    write(source, folder / "copy")
    return folder / "copy"


def unchanged(hdu):
    pass


def world(cube):
    y, x = np.mgrid[: cube.shape[1] : 5, : cube.shape[2] : 5]
    return cube.sky.pixel_to_world(x, y)


def assert_same_cube(cube, true):
    np.testing.assert_array_equal(cube.read(), true.read())
    assert world(cube).separation(world(true)).max() < 1e-3 * u.arcsec
    np.testing.assert_allclose(
        cube.spectral.frequency_hz, true.spectral.frequency_hz, atol=5, rtol=0
    )
    np.testing.assert_allclose(cube.spectral.redshift, true.spectral.redshift, atol=1e-8)
    np.testing.assert_allclose(cube.beam.matrix * 3600**2, true.beam.matrix * 3600**2, atol=1e-3)
    np.testing.assert_allclose(cube.jy_per_pixel, true.jy_per_pixel, rtol=1e-6)


def snapshot(path):
    return {each: each.stat().st_mtime_ns for each in [path, *path.rglob("*")]}


@pytest.mark.parametrize("write", WRITERS)
def test_rows_do_not_depend_on_the_format(write, tmp_path):
    path = converted(write, unchanged, tmp_path)
    before = snapshot(tmp_path)
    assert_same_sources(path)
    assert snapshot(tmp_path) == before


def wide_ncp(hdu):
    hdu.header.update(CTYPE1="RA---NCP", CTYPE2="DEC--NCP", CDELT1=-0.02, CDELT2=0.02)


@pytest.mark.parametrize(
    "respell", [wide_ncp, spellings.galactic_with_crota, spellings.aips_optical_velocity]
)
@pytest.mark.parametrize("write", WRITERS[1:])
def test_coordinates_blanks_and_windows_survive(write, respell, tmp_path):
    hdu = ORIGINAL.copy()
    hdu.data[np.random.default_rng(0).random(hdu.shape) < 0.1] = np.nan
    cube = open_cube(converted(write, respell, tmp_path, hdu))
    true = open_cube(tmp_path / "source.fits")
    if write in (as_casa, as_lofar):
        # casacore takes FELO as linear in velocity, and tabulates it.
        image = casacore("images").image(str(tmp_path / "source.fits"))
        hertz = np.array([image.toworld((z, 0, 0))[0] for z in range(72)])
        axis = replace(true.spectral, frequency_hz=hertz, redshift=HI_HZ / hertz - 1)
        true = replace(true, spectral=axis)
    assert_same_cube(cube, true)
    for window in (np.s_[8:9, 3:40, 11:13], np.s_[5:72, 55:56, 0:64]):
        np.testing.assert_array_equal(cube.read(window), hdu.data[window])
    radiosift.extract(tmp_path / "copy", tmp_path / "back.fits")
    assert_same_cube(open_cube(tmp_path / "back.fits"), cube)


def test_casa_beams_in_radians_for_each_channel_and_stokes(tmp_path):
    def beam(arcsec):
        values = {"major": 2 * arcsec, "minor": arcsec, "positionangle": 30 * 3600}
        return {
            key: {"value": np.radians(each / 3600), "unit": "rad"} for key, each in values.items()
        }

    def stokes_i_then_q(hdu):
        hdu.header.update(CTYPE4="STOKES", CRVAL4=1.0, CRPIX4=1.0, CDELT4=1.0)
        hdu.data = np.stack([hdu.data, -hdu.data])

    path = converted(as_casa, stokes_i_then_q, tmp_path)
    beams = {f"*{plane}": beam(10.0 + plane) for plane in range(144)}
    beams |= {"nChannels": np.int32(72), "nStokes": np.int32(2)}
    with casacore("tables").table(str(path), readonly=False, ack=False) as table:
        table.putkeyword("imageinfo", {"perplanebeams": beams})
    cube = open_cube(path)
    np.testing.assert_array_equal(cube.read(), ORIGINAL.data)
    areas = np.pi / (4 * np.log(2)) * 2 * (10 + np.arange(72)) ** 2
    np.testing.assert_allclose(cube.channel_beam_area_deg2 * 3600**2, areas)
    assert cube.beam.pa_deg == pytest.approx(30)


def test_idia_without_its_history_has_no_beam(tmp_path):
    assert open_cube(converted(as_idia, spellings.beam_in_history, tmp_path)).beam is None


def test_ndf_quality_and_scaled_integers(tmp_path):
    path = converted(as_ndf, unchanged, tmp_path)
    with h5py.File(path, "a") as file:
        del file["DATA_ARRAY/DATA"]
        file["DATA_ARRAY/DATA"] = np.full(ORIGINAL.shape, 4, np.int16)
        file["DATA_ARRAY/SCALE"], file["DATA_ARRAY/ZERO"] = 0.5, 1.0
        file["QUALITY/QUALITY/DATA"] = np.zeros(ORIGINAL.shape, np.uint8)
        file["QUALITY/BADBITS"] = np.uint8(2)
        file["DATA_ARRAY/DATA"][0, 0, 0], file["QUALITY/QUALITY/DATA"][0, 0, 1:3] = -32768, [2, 1]
    np.testing.assert_array_equal(open_cube(path).read()[0, 0, :4], [np.nan, np.nan, 3, 3])


@pytest.mark.parametrize(
    ("write", "module", "extra"),
    [(as_casa, "casa_formats_io.casa_low_level_io.table", "casa"), (as_ndf, "starlink.Ast", "ndf")],
)
def test_a_missing_library_names_its_extra(write, module, extra, tmp_path, monkeypatch):
    path = converted(write, unchanged, tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install 'radiosift\[{extra}\]'"):
        open_cube(path)


def test_fits_imports_no_other_formats_library(tmp_path):
    path = spelled(unchanged, tmp_path / "cube.fits")
    script = (
        f"import sys, radiosift; radiosift.open_cube({str(path)!r}).read(); "
        "assert not {'casa_formats_io', 'starlink', 'spectral_cube', 'h5py'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("typed", [False, True])
def test_an_image_overlays_a_cube(typed, tmp_path):
    gain = np.tile(np.arange(64, dtype=np.int16), (56, 1))
    fits.writeto(tmp_path / "gain.fits", gain, ORIGINAL.header if typed else None)
    overlay = Overlay(tmp_path / "gain.fits", open_cube(ORIGINAL))
    np.testing.assert_array_equal(overlay.read(np.s_[8:10, 5:6, 0:3]), [[[np.nan, 1, 2]]] * 2)


def test_pixels_that_scale_with_frequency_are_reported():
    header = ORIGINAL.header.copy()
    header["CELLSCAL"] = "1/F"
    assert not open_cube((ORIGINAL.data, header)).repairs
    header["CDELT3"] *= 10
    (repair,) = open_cube((ORIGINAL.data, header)).repairs
    assert "the corners drift by 1.0 pixels" in repair


def test_arrays_with_headers():
    data, header, true = ORIGINAL.data, ORIGINAL.header, open_cube(ORIGINAL)
    assert_same_sources((data, header))
    cards = {key: header[key] for key in ("BMAJ", "BMIN")} | dict(WCS(header).to_header())
    assert_same_cube(open_cube((data * u.Jy / u.beam, cards)), true)
    masked = open_cube((np.ma.masked_less(data, 0), header)).read()
    np.testing.assert_array_equal(masked, np.where(data < 0, np.nan, data))
    with pytest.raises(InputError, match="complex"):
        open_cube((data * 1j, header))


@pytest.mark.parametrize("respell", [spellings.fpacked, spellings.beams_table])
def test_an_open_file(respell, tmp_path):
    path = spelled(respell, tmp_path / "cube.fits")
    with fits.open(path) as hdus:
        assert_same_cube(open_cube(hdus), open_cube(path))


@pytest.mark.parametrize("respell", [unchanged, spellings.beams_table])
def test_a_spectral_cube(respell, tmp_path):
    with (
        warnings.catch_warnings(action="ignore"),
        fits.open(spelled(respell, tmp_path / "a")) as hdus,
    ):
        from spectral_cube import SpectralCube

        given = SpectralCube.read(hdus).with_spectral_unit(u.km / u.s, velocity_convention="radio")
        part = given.with_mask(given > 0 * given.unit).with_fill_value(0)[2:, 3:, 4:]
        assert_same_sources(given)
        cube, data = open_cube(part), ORIGINAL.data[2:, 3:, 4:]
        np.testing.assert_array_equal(cube.read(), np.where(data > 0, data, np.nan))
    assert cube.sky.wcs.crpix.tolist() == [29, 26]


@pytest.mark.parametrize("suffix", ["hdf5", "image", "miriad"])
def test_the_copies_of_m17_agree(data, suffix):
    cube, true = (open_cube(data / "formats" / f"M17_SWex_unit.{end}") for end in (suffix, "fits"))
    assert np.isnan(true.read()).sum() == 50
    assert_same_cube(cube, true)


def test_a_real_casa_image_is_as_casacore_reads_it(data, tmp_path):
    shutil.copytree(data / "formats" / "kat7.image", tmp_path / "a", copy_function=shutil.copyfile)
    image, cube = casacore("images").image(str(tmp_path / "a")), open_cube(tmp_path / "a")
    np.testing.assert_array_equal(cube.read()[0], image.getdata()[0, 0])
    *_, lat, lon = np.degrees(image.toworld((0, 0, 10, 200)))
    np.testing.assert_allclose(cube.sky.wcs_pix2world(200, 10, 0), [lon % 360, lat], atol=1e-9)


def test_a_real_ndf_is_where_ast_puts_it(data):
    with h5py.File(data / "formats" / "ndf_test.sdf", locking=False) as file:
        frames = Ast.Channel([line.decode() for line in file["WCS/DATA"][()]]).read()
    true = np.degrees(frames.tran([[1, 3], [1, 5]])) % 360
    sky = open_cube(data / "formats" / "ndf_test.sdf").sky
    np.testing.assert_allclose(sky.wcs_pix2world([1, 3], [1, 5], 1), true, atol=1e-8, rtol=0)


def test_every_real_image_opens(data, capsys):
    paths = [*data.glob("[lc]*/*.fits*"), *data.glob("jpeg2000/*.jpx"), *data.glob("formats/*")]
    for path in paths:
        visibilities = path.name in ("uv-test.fits", "idi-test.fits")
        assert main(["info", str(path)]) == (visibilities or path.suffix == ".zip"), path
        assert ("radiosift image" in capsys.readouterr().err) == visibilities
    lofar = open_cube(data / "formats" / "lofar.h5")
    assert (lofar.shape, lofar.unit) == ((1, 256, 256), u.Jy / u.beam)
    assert lofar.spectral.frequency_hz.tolist() == [4.839e9]
    np.testing.assert_allclose(
        lofar.sky.wcs_pix2world(128, 128, 0), [202.78453, 30.50916], atol=1e-5
    )


@pytest.mark.parametrize("tile", [(4, 5, 6), (1, 1, 23), (9, 17, 23)])
def test_gzipped_tiles_of_labels_are_read_as_astropy_wrote_them(tile, tmp_path):
    rng = np.random.default_rng(1)
    labels = (rng.integers(1, 9, (9, 17, 23)) * (rng.random((9, 17, 23)) < 0.004)).astype("i4")
    header = fits.Header({"CTYPE3": "CHANNEL"})
    hdu = fits.CompImageHDU(labels, header, compression_type="GZIP_1", tile_shape=tile)
    hdu.writeto(tmp_path / "labels.fits")
    cube = open_cube(tmp_path / "labels.fits")
    for window in (np.s_[0:9, 0:17, 0:23], np.s_[3:5, 4:16, 11:12], np.s_[8:9, 16:17, 5:23]):
        np.testing.assert_array_equal(cube.read(window).round(), labels[window])
