"""Our own files: what survives, what it costs to read them, and how damage is reported."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from astropy.wcs import WCS
from scipy import ndimage

import radiosift
from radiosift import InputError, open_cube
from radiosift.cli import jpeg2000 as commands
from radiosift.cli.info import info
from radiosift.core.grid import Grid
from radiosift.evaluate.scoring import score
from radiosift.io.compressing import compress
from radiosift.io.extracting import extract
from radiosift.jpeg2000 import encoding, manifest, quality
from radiosift.jpeg2000.cache import BlockCache
from radiosift.jpeg2000.reading import Reader
from radiosift.jpeg2000.store import Jpeg2000Store
from radiosift.simulate import preset

SIGMA = 1e-3
LABELS = QTable({"x": [3.2, 100.0, 900.0], "y": [120.0, 0.0, 5.0], "z": [1.0, 19.0, 2.0]})
both_codecs = pytest.mark.parametrize("suffix", [".jpx", ".jph"])
pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")


def noise_hdu(shape=(20, 150, 131), beam_pix=5.0):
    noise = np.random.default_rng(1).standard_normal(shape)
    noise = ndimage.gaussian_filter(noise, (0, beam_pix / 3.33, beam_pix / 3.33), mode="wrap")
    header = replace(preset("askap").telescope, beam_pix=beam_pix).header(shape)
    return fits.PrimaryHDU((SIGMA * noise / noise.std()).astype(np.float32), header)


def compress_in_tiles(side, *arguments, **options):
    with patch("radiosift.io.compressing.TILE_SIDE", side):
        return compress(*arguments, **options)


def beams_table(channels):
    major = np.linspace(30, 33, channels)
    major[4] = np.nan
    columns = {"BMAJ": major * u.arcsec, "BMIN": 0.9 * major * u.arcsec, "BPA": major * u.deg}
    table = fits.table_to_hdu(QTable(columns | {"CHAN": range(channels), "POL": [0] * channels}))
    table.name = "BEAMS"
    return table


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Noise with blanks, padding, a beam table and a source of 10^5 sigma."""
    hdu, path = noise_hdu(), tmp_path_factory.mktemp("jpeg2000") / "original.fits"
    y, x = np.mgrid[:150, :131]
    hdu.data[7] += 1e5 * SIGMA * np.exp(-((x - 62) ** 2 + (y - 80) ** 2) / 9)
    hdu.data[:, x + y < 30], hdu.data[4], hdu.data[:, 140:, 100:] = np.nan, np.nan, 0
    hdu.header["OBJECT"] = "a field with a name that is far too long to fit on a single header card"
    hdu.header.add_history("imaged with care")
    fits.HDUList([hdu, beams_table(20)]).writeto(path)
    return path


@pytest.fixture(scope="module", params=[".jpx", ".jph"])
def packed(original, request):
    path = original.with_suffix(request.param)
    compress_in_tiles(64, original, path, error=0.1, labels=LABELS)
    return path


def test_values_blanks_and_a_bright_source_survive(original, packed):
    before, after = open_cube(original).read(), open_cube(packed).read()
    np.testing.assert_array_equal(np.isnan(after), np.isnan(before))
    np.testing.assert_array_equal(after == 0, before == 0)
    assert np.nanstd(after - before) / SIGMA == pytest.approx(0.1, rel=0.2)
    assert np.nanmax(np.abs(after - before)) < SIGMA
    assert np.nansum(after[7]) == pytest.approx(np.nansum(before[7]), rel=1e-4)


def test_header_beams_and_labels_survive(original, packed, tmp_path):
    before, after = open_cube(original), open_cube(packed)
    assert after.labels.tolist() == [[3, 120, 1], [100, 0, 19]]
    assert (after.beam, after.unit, after.shape) == (before.beam, before.unit, before.shape)
    np.testing.assert_array_equal(after.pixels_per_beam, before.pixels_per_beam)
    extract(packed, tmp_path / "back.fits")
    with fits.open(original) as old, fits.open(tmp_path / "back.fits") as new:
        new.verify("exception")
        for key in old[0].header:
            assert str(new[0].header[key]) == str(old[0].header[key])
        np.testing.assert_array_equal(new["BEAMS"].data["BMAJ"], old["BEAMS"].data["BMAJ"])
        np.testing.assert_array_equal(new[0].data, after.read())


@pytest.mark.parametrize("level", [1, 2, 6])
@both_codecs
def test_a_stored_level_is_the_computed_one(original, suffix, level, tmp_path):
    compress(original, tmp_path / f"a{suffix}", error=0.02)
    stored = open_cube(tmp_path / f"a{suffix}").read(level=level)
    computed = open_cube(original).read(level=level)
    np.testing.assert_array_equal(np.isnan(stored), np.isnan(computed))
    stored[stored == 0] = computed[stored == 0]
    np.testing.assert_allclose(stored, computed, atol=0.1 * SIGMA)


def stokes_third(hdu):
    for key in ("CTYPE", "CRVAL", "CRPIX", "CDELT", "CUNIT"):
        hdu.header.rename_keyword(f"{key}3", f"{key}4")
    hdu.header.update(CTYPE3="STOKES", CRVAL3=2.0, CRPIX3=1.0, CDELT3=-1.0)
    return fits.PrimaryHDU(np.stack([-hdu.data, hdu.data], axis=1), hdu.header)


def spectral_first(hdu):
    header = WCS(hdu.header).sub([3, 2, 1]).to_header()
    header.update({key: hdu.header[key] for key in ("BMAJ", "BMIN", "BUNIT")})
    return fits.PrimaryHDU(hdu.data.T.copy(), header)


def cd_matrix(hdu):
    step = hdu.header.pop("CDELT2")
    del hdu.header["CDELT1"]
    hdu.header.update(CD1_1=-0.8 * step, CD1_2=0.6 * step, CD2_1=0.6 * step, CD2_2=0.8 * step)
    return hdu


def per_pixel(hdu):
    hdu.header["BUNIT"] = "Jy/pixel"
    return hdu


@pytest.mark.parametrize("respell", [stokes_third, spectral_first, cd_matrix, per_pixel])
def test_a_region_at_a_level_has_the_right_coordinates_and_flux(respell, tmp_path):
    hdu = noise_hdu((6, 70, 90))
    hdu.data += 10 * SIGMA
    whole = open_cube(respell(hdu))
    compress(
        respell(fits.PrimaryHDU(whole.read(), noise_hdu((6, 70, 90)).header)), tmp_path / "a.jph"
    )
    extract(tmp_path / "a.jph", tmp_path / "a.fits", region="x=9:60,y=16:,z=2:4", discard=2)
    part, level = open_cube(tmp_path / "a.fits"), open_cube(tmp_path / "a.jph", discard=2)
    assert (part.shape, level.shape, level.levels) == ((3, 14, 13), (6, 18, 23), 3)
    expected = whole.sky.wcs_pix2world([[20, 28]], 0)
    np.testing.assert_allclose(part.sky.wcs_pix2world([[2, 3]], 0), expected, atol=1e-9, rtol=0)
    np.testing.assert_allclose(level.sky.wcs_pix2world([[5, 7]], 0), expected, atol=1e-9, rtol=0)
    np.testing.assert_allclose(part.spectral.frequency_hz, whole.spectral.frequency_hz[2:5])
    np.testing.assert_array_equal(part.read(), level.read()[2:5, 4:, 3:16])
    flux = whole.read()[2, 14:70, 10:62].sum() * whole.jy_per_pixel[2]
    assert part.read()[0].sum() * part.jy_per_pixel[0] == pytest.approx(flux, rel=0.01)


@pytest.mark.parametrize(("job", "name"), [(compress, "a.jph"), (extract, "a.fits")])
@pytest.mark.parametrize("discard", [0, 1])
def test_a_cube_keeps_what_was_changed_since_it_was_read(original, job, name, discard, tmp_path):
    job(
        open_cube(original, beam="50arcsec", rest_frequency="2GHz", discard=discard),
        tmp_path / name,
    )
    cube = open_cube(tmp_path / name)
    assert cube.beam.major_deg * 3600 == pytest.approx(50)
    assert cube.spectral.rest_frequency_hz == 2e9
    assert abs(cube.pixel_matrix).max() * 3600 == pytest.approx(6 * 2**discard)
    assert cube.header["OBJECT"].startswith("a field")


def test_labels_follow_the_level(packed, tmp_path):
    compress(open_cube(packed, discard=2), tmp_path / "a.jph")
    assert open_cube(tmp_path / "a.jph").labels.tolist() == [[1, 30, 1], [25, 0, 19]]


def test_compress_says_that_it_drops_the_other_polarisations(tmp_path):
    (note,) = compress(stokes_third(noise_hdu((2, 32, 32))), tmp_path / "a.jph").notes
    assert note == (
        "axis 3: took Stokes I of 2 planes, and left out Q; "
        "`radiosift extract --stokes` takes another"
    )


def test_an_image_without_a_sky_keeps_its_header(tmp_path):
    header = fits.Header({"BUNIT": "K", "OBJECT": "somewhere"})
    compress((noise_hdu((1, 32, 32)).data[0], header), tmp_path / "a.jph")
    cube = open_cube(tmp_path / "a.jph")
    assert (cube.unit, cube.header["OBJECT"]) == (u.K, "somewhere")


@pytest.mark.parametrize("discard", [0, 2])
def test_extract_reads_a_large_plane_in_strips(original, packed, discard, tmp_path, monkeypatch):
    monkeypatch.setattr("radiosift.io.extracting._SLAB_VOXELS", 1000)
    for source in (original, packed):
        parts = []
        options = {"region": "y=8:,z=6:7", "discard": discard, "overwrite": True}
        extract(source, tmp_path / "a.fits", progress=lambda *call: parts.append(call), **options)  # noqa: B023
        assert parts[-1][2] >= 4
        np.testing.assert_array_equal(
            fits.getdata(tmp_path / "a.fits", memmap=False),
            open_cube(source).read(level=discard)[6:8, 8 >> discard :],
        )


@both_codecs
@pytest.mark.parametrize(("beam_pix", "ratio"), [(2.5, 12), (3.2, 16)])
def test_the_default_size(suffix, beam_pix, ratio, tmp_path):
    path = tmp_path / f"a{suffix}"
    mock = preset("ska", (24, 128, 128), galaxies=0)
    compress(replace(mock, telescope=replace(mock.telescope, beam_pix=beam_pix)).hdu(), path)
    assert ratio <= 4 * 24 * 128**2 / path.stat().st_size < 1.1 * ratio


@pytest.mark.parametrize(("shape", "error"), [((3, 32, 32), 0.1), ((24, 128, 128), 0.5)])
def test_the_default_size_gives_way_before_the_pixels_do(shape, error, tmp_path):
    hdu = noise_hdu(shape)
    hdu.data[:, 64:] += np.random.default_rng(0).uniform(0, 100 * SIGMA, hdu.data[:, 64:].shape)
    assert compress(hdu, tmp_path / "a.jph").error == pytest.approx(error, rel=0.05)
    assert (open_cube(tmp_path / "a.jph").read() - hdu.data).std() < 1.3 * error * SIGMA


def test_the_default_size_holds_when_the_sample_misleads(tmp_path, monkeypatch):
    hdu = preset("ska", (24, 128, 128), galaxies=0).hdu()
    hdu.data[0] = ndimage.gaussian_filter(hdu.data[0], 0.4)
    monkeypatch.setattr(quality, "_sample", lambda *_: [hdu.data[0]])
    assert 12 <= compress(hdu, tmp_path / "a.jph").ratio < 13.5


@both_codecs
def test_a_size_can_be_asked_for(suffix, tmp_path):
    hdu, path = noise_hdu((24, 128, 128)), tmp_path / f"a{suffix}"
    done = compress(hdu, path, bits=0.5)
    assert 8 * path.stat().st_size / hdu.data.size == pytest.approx(0.5, rel=0.03)
    assert (open_cube(path).read() - hdu.data).std() / SIGMA == pytest.approx(done.error, rel=0.15)


@both_codecs
@pytest.mark.parametrize("kind", ["blank", "constant", "model", "offset", "tiny", "extreme"])
def test_odd_cubes_survive(suffix, kind, tmp_path):
    hdu = noise_hdu((3, 2, 5) if kind == "tiny" else (3, 40, 50))
    tolerance = SIGMA
    if kind in ("blank", "constant", "model"):
        hdu.data[:] = {"blank": np.nan, "constant": 2.5, "model": 0}[kind]
        hdu.data[1, 20:23, 20:23] *= 2 if kind == "constant" else 1
        hdu.data[1, 30, 30] += 1
        tolerance = 0.01
    hdu.data += {"offset": 1000 * SIGMA}.get(kind, 0)
    if kind == "extreme":
        hdu.data[:, 10:20, 10:20] -= 1e6 * SIGMA
    compress(hdu, tmp_path / f"a{suffix}", error=0.1)
    np.testing.assert_allclose(open_cube(tmp_path / f"a{suffix}").read(), hdu.data, atol=tolerance)


def test_each_layer_lowers_the_error(tmp_path):
    hdu = noise_hdu((4, 128, 128))
    compress(hdu, tmp_path / "a.jpx", error=0.1)
    cubes = (open_cube(tmp_path / "a.jpx", layers=count) for count in range(1, 9))
    errors = [(cube.read() - hdu.data).std() / SIGMA for cube in cubes]
    np.testing.assert_allclose(errors, np.geomspace(0.9, 0.1, 8), rtol=0.25)


def test_the_file_does_not_depend_on_the_workers(original, tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "_VOXELS_WORTH_PROCESSES", 0)
    for threads in (1, 2):
        compress_in_tiles(128, original, tmp_path / f"{threads}.jpx", error=0.3, threads=threads)
    assert (tmp_path / "1.jpx").read_bytes() == (tmp_path / "2.jpx").read_bytes()


@both_codecs
def test_a_search_finds_the_same_galaxies(small_mock, small_file, small_result, suffix, tmp_path):
    compress(small_file, tmp_path / f"a{suffix}")
    result = radiosift.find(tmp_path / f"a{suffix}")
    before, after = (
        dict(zip(score(rows, small_mock.truth).matched, rows["flux"].value, strict=True))
        for rows in (small_result.catalogue, result.catalogue)
    )
    shared = (before.keys() & after.keys()) - {-1}
    assert len(shared) >= len(before.keys() - {-1}) - 1 >= 4
    assert np.median([after[row] / before[row] for row in shared]) == pytest.approx(1, abs=0.02)
    assert result.cube.seconds["decoding"] > 0
    assert result.cube.store.reader.decoded <= 2 * result.cube.shape[0]


@pytest.mark.parametrize(
    ("beam_pix", "discard", "level", "step"),
    [
        (2.5, None, 0, 1),
        (4, None, 0, 1.6),
        (4.8, None, 1, 2),
        (8, None, 1, 3.2),
        (11, None, 2, 4),
        (5, 0, 0, 2),
        (5, 2, 2, 4),
    ],
)
def test_the_grid_reads_the_coarsest_level_that_it_can(beam_pix, discard, level, step, tmp_path):
    hdu = noise_hdu((2, 130, 132), beam_pix)
    compress(hdu, tmp_path / "a.jph", error=0.02)
    cube = open_cube(tmp_path / "a.jph")
    grid = Grid.standard(cube, cube.beam_pix, discard)
    assert (grid.level, *grid.step) == (level, step, step)
    assert Grid.standard(open_cube(hdu), cube.beam_pix).level == 0
    window = tuple(slice(0, size) for size in grid.shape)
    from_pixels = replace(grid, cube=open_cube(hdu), level=0).read(window)
    assert (grid.read(window) - from_pixels)[:, 3:-3, 3:-3].std() < (
        0.2 if discard else 0.08
    ) * SIGMA
    assert cube.store.reader.decoded == 2


@pytest.mark.parametrize("cache", [(2**30, 0), (20_000, 2**30)], ids=["memory", "disk"])
def test_threads_decode_each_block_once(packed, cache):
    cube = open_cube(packed)
    whole = cube.read()
    store = Jpeg2000Store(Reader(packed.read_bytes()), "a", BlockCache(*cache))
    windows = [np.s_[0:20, y : y + 60, x : x + 70] for y in (0, 45, 90) for x in (0, 61)]
    with ThreadPoolExecutor(4) as pool:
        for window, part in zip(windows, pool.map(store.read, windows), strict=True):
            np.testing.assert_array_equal(part, whole[window])
    assert store.reader.decoded == cube.store.reader.decoded <= 9 * 20


def test_a_full_cache_forgets_and_stays_right(packed):
    cube, cache = open_cube(packed), BlockCache(0, 100_000)
    small = replace(cube, store=Jpeg2000Store(Reader(packed.read_bytes()), "a", cache))
    for _ in range(2):
        np.testing.assert_array_equal(small.read(), cube.read())
    assert 0 < sum(segment.size for segment in cache._segments) <= 100_000


def test_preloaded_windows_need_no_more_decoding(packed):
    whole = open_cube(packed)
    cube = replace(whole, store=Jpeg2000Store(Reader(packed.read_bytes()), "a", BlockCache(0, 0)))
    cube.preload([np.s_[5:9, 10:30, 50:70], np.s_[6:10, 20:40, 30:60]])
    assert cube.store.reader.decoded == 4 * 2 + 1
    for window in (np.s_[5:9, 10:30, 50:70], np.s_[7:8, 22:25, 31:60]) * 2:
        part = cube.read(window)
        np.testing.assert_array_equal(part, whole.read(window))
        part[:] = 0
    assert cube.store.reader.decoded == 9


@pytest.mark.skipif(not shutil.which("opj_decompress"), reason="needs the OpenJPEG tools")
@pytest.mark.parametrize("suffix", [".jpx", ".jp2", ".jph"])
def test_openjpeg_reads_what_we_write(original, suffix, tmp_path):
    path = tmp_path / f"a{suffix}"
    compress_in_tiles(64, original, path, error=0.1, labels=LABELS)
    subprocess.run(
        ["opj_decompress", "-i", path, "-o", tmp_path / "a.rawl"], check=True, capture_output=True
    )
    samples = np.fromfile(tmp_path / "a.rawl", "<i2").reshape(20, 160, 160)
    store = open_cube(path).store
    for channel in (0, 19):
        (zero,), (scale,) = store.reader.scaling(4, slice(channel, channel + 1))
        ours = store.read(np.s_[channel : channel + 1, 64:128, 64:128])[0]
        theirs = zero + scale * samples[channel, 64:128, 64:128]
        np.testing.assert_allclose(theirs, ours, atol=scale * (1.01 if suffix == ".jph" else 0.01))


@pytest.mark.parametrize("blanks", [True, False])
@pytest.mark.parametrize("suffix", [".jp2", ".jph"])
def test_jpylyzer_accepts_what_we_write(original, suffix, blanks, tmp_path):
    pytest.importorskip("jpylyzer")
    path = tmp_path / f"a{suffix}"
    compress_in_tiles(64, original if blanks else noise_hdu(), path, error=0.3, labels=LABELS)
    command = [sys.executable, "-m", "jpylyzer", "--format", suffix[1:], path]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert f'<isValid format="{suffix[1:]}">True</isValid>' in report, report[:1500]


def refusal(data, path):
    path.write_bytes(data)
    with pytest.raises(InputError) as caught:
        open_cube(path).read()
    assert str(caught.value).startswith(str(path)) and "\n" not in str(caught.value)
    return str(caught.value)


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :]


@both_codecs
def test_a_flip_or_a_cut_anywhere_is_refused(suffix, tmp_path):
    hdu, path = noise_hdu((2, 32, 64)), tmp_path / f"a{suffix}"
    hdu.data[0, :5] = np.nan
    compress_in_tiles(32, hdu, path, error=0.5, labels=QTable({"x": [1], "y": [1], "z": [1]}))
    data = path.read_bytes()
    cards = range(data.index(b"SIMPLE") + 10, data.index(b"jp2c") - 10)
    for place in (place for place in range(len(data)) if place not in cards or place % 97 == 0):
        with pytest.raises(InputError, match="is damaged in"):
            Jpeg2000Store(Reader(flipped(data, place)), "a", BlockCache()).verify()
        with pytest.raises(InputError, match="is truncated"):
            Reader(data[:place])


def test_the_damaged_part_is_named(packed, tmp_path):
    data, path = packed.read_bytes(), tmp_path / packed.name
    packets, _ = Reader(data).codestream.packets(4, range(11, 12))
    for place, part in {
        1: "the opening boxes",
        data.index(manifest.FORMAT_UUID) + 3: "the format box",
        data.index(b"CRVAL1"): "the FITS header",
        data.index(b"BINTABLE"): "the beam table",
        data.index(b"jp2c") + 30: "the codestream header",
        data.index(b"\xff\x90\x00\x0a\x00\x02") + 20: "the packet list of tile 2",
        data.index(packets) + 40: "channel 11 of tile 4",
        data.index(b"roid"): "the labels",
        data.index(manifest.EXTRAS_UUID) + 20: "the blanks and bright pixels of channel 0",
        len(data) - 1: "the manifest",
    }.items():
        assert f"is damaged in {part}" in refusal(flipped(data, place), path)
    assert "truncated: it ends in the codestream" in refusal(data[: len(data) // 2], path)
    path.write_bytes(flipped(data, data.index(packets)))
    with pytest.raises(InputError, match="channel 11 of tile 4"):
        extract(path, tmp_path / "out.fits")
    assert list(tmp_path.iterdir()) == [path]


def test_a_later_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(manifest, "FORMAT_VERSION", 3)
        compress(noise_hdu((2, 32, 32)), tmp_path / "a.jph")
    with pytest.raises(InputError, match=r"format version 3.*Upgrade"):
        open_cube(tmp_path / "a.jph")


def test_nothing_is_overwritten_unasked(original, packed, tmp_path):
    for job, source, out in ((compress, original, "a.jph"), (extract, packed, "a.fits")):
        (tmp_path / out).write_text("precious")
        with pytest.raises(InputError, match="--overwrite"):
            job(source, tmp_path / out)
        assert (tmp_path / out).read_text() == "precious"
        job(source, tmp_path / out, overwrite=True)
        with pytest.raises(InputError, match="would replace the input"):
            job(tmp_path / out, tmp_path / out, overwrite=True)


@pytest.mark.parametrize(
    ("job", "out", "options", "message"),
    [
        (compress, "a.png", {}, "must end in .jpx"),
        (compress, "a.jpx", {"bits": 1, "error": 0.1}, "not both"),
        (compress, "a.jpx", {"bits": float("nan")}, "--bits must"),
        (compress, "a.jpx", {"error": 0}, "--error is"),
        (compress, "a.jpx", {"labels": LABELS[2:]}, "None of the labels"),
        (extract, "a.fits", {"discard": -1}, "--discard must be from 0 to 8"),
        (extract, "a.fits", {"layers": 9}, "--layers cannot be 9"),
        (extract, "a.fits", {"region": "x=1:2", "discard": 2}, "holds no pixel"),
    ],
)
def test_bad_options_are_explained(packed, job, out, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        job(packed, tmp_path / out, **options)
    assert not list(tmp_path.iterdir())


def test_the_commands_say_what_they_did(original, tmp_path, capsys):
    LABELS.write(tmp_path / "labels.csv")
    commands.compress(original, tmp_path / "a.jpx", labels=tmp_path / "labels.csv")
    info(tmp_path / "a.jpx")
    commands.extract(tmp_path / "a.jpx", tmp_path / "a.fits", region="z=7:7", discard=1, layers=2)
    shown = capsys.readouterr().out
    for text in ("outside the cube: 1", "Levels    5", "Layers    8", "Labels    2", "all match"):
        assert text in shown
    assert "66 x 75 pixels, 1 channel." in shown


def test_reading_fits_imports_no_codec(original):
    script = (
        f"import sys, radiosift; radiosift.open_cube({str(original)!r}).read();"
        "assert not {'imagecodecs', 'loky', 'radiosift.jpeg2000'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def uneven_cube(pattern, galaxy_sigmas=0):
    """Noise with a 4-pixel beam, and its rms at each pixel."""
    y, x = np.indices((192, 192))
    radius = np.hypot(y - 96, x - 96)
    rms = {
        "primary beam": np.where(radius < 120, np.exp(2.77 * (radius / 110) ** 2), np.nan),
        "quiet side": np.where(x < 150, 1.0, 30),
        "quiet strip": np.where(abs(y - 70) < 10, 1.0, 100),
    }[pattern]
    smooth = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(2, 12, 192, 192)), (0, 0, 1.2, 1.2)
    )
    noise, clumps = smooth / smooth.std()
    data = noise * rms + galaxy_sigmas * np.exp(clumps / 2 - (radius / 35) ** 4)
    header = noise_hdu((2, 8, 8)).header
    header.update(BMAJ=4 * header["CDELT2"], BMIN=4 * header["CDELT2"])
    return fits.PrimaryHDU(data.astype("f4"), header), rms


@pytest.mark.parametrize(
    ("pattern", "galaxy_sigmas", "name"),
    [
        ("primary beam", 0, "a.jpx"),
        ("quiet side", 100, "a.jph"),
        ("quiet side", 0, "a.jph"),
        ("quiet strip", 0, "a.jph"),
    ],
)
def test_the_error_follows_the_local_noise(pattern, galaxy_sigmas, name, tmp_path):
    hdu, rms = uneven_cube(pattern, galaxy_sigmas)
    done = compress(hdu, tmp_path / name)
    cube = open_cube(tmp_path / name)
    squares = np.nan_to_num((cube.read() - hdu.data) / rms) ** 2
    worst = np.sqrt(squares.reshape(12, 16, 12, 16, 12).mean(axis=(0, 2, 4)).max())
    assert done.ratio > (14 if pattern == "quiet side" and not galaxy_sigmas else 8)
    assert worst < min(0.26, 1.25 * done.worst_error)
    coarse = (cube.read(level=1) - open_cube((cube.read(), hdu.header)).read(level=1)) / rms[
        ::2, ::2
    ]
    assert np.nanstd(coarse) < 0.1


def test_a_file_of_version_2_reads_as_it_did():
    cube = open_cube(Path(__file__).parents[1] / "stored" / "version-2.jph")
    y, x = np.indices((64, 96))
    rms = np.where(x < 48, 1, 30)
    assert np.abs((cube.read()[0] - rms * np.sin(x + y**2)) / rms).max() < 0.3
