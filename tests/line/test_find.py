"""The catalogue as a whole: who is in it, and in what order."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from arrays import ArrayStore
from skies import TELESCOPE, galaxy, positions, scan_of, sky

import radiosift
from radiosift import Quality
from radiosift.evaluate.scoring import score
from radiosift.execution.workers import start_workers
from radiosift.line.candidate_list import CandidateList
from radiosift.line.orientation import Orientation
from radiosift.models.runtime import Model
from radiosift.simulate import Artefacts, Mock, Population, Telescope, preset


@pytest.fixture(scope="module")
def dense():
    mock = preset("artefacts", (384, 320, 320), galaxies=260, seed=21)
    cube = mock.cube()
    return mock, cube, radiosift.find(cube, threads=2)


def test_dense_cube_with_artefacts_is_reliable_and_complete(dense):
    mock, _, result = dense
    scored = score(result.catalogue, mock.truth)
    assert 0.9 <= scored.reliability <= 0.995
    assert scored.completeness["completeness"][1] > 0.85
    assert scored.completeness["completeness"][2] > 0.97
    assert np.all(np.diff(result.catalogue["probability"]) <= 0)


def test_lower_reliability_lengthens_the_same_list(dense):
    _, cube, result = dense
    longer = radiosift.find(cube, reliability=0.5).catalogue
    assert len(longer) > len(result.catalogue)
    assert longer["probability"].min() >= 0.3
    np.testing.assert_array_equal(
        positions(longer)[: len(result.catalogue)], positions(result.catalogue)
    )


def test_tile_size_and_thread_count_change_nothing(dense):
    _, cube, result = dense
    tiles = []
    with start_workers(3, lambda stage, _, total: tiles.append((stage, total))) as workers:
        survey = CandidateList.run(scan_of(cube), Model(), replace(workers, count=9))
    assert dict(tiles)["search"] == 9
    ranked = result.considered[: len(result.considered) - len(survey.rejected)]
    np.testing.assert_allclose(Orientation.of(cube).places(survey.places), ranked["xyz"], atol=2e-3)
    np.testing.assert_allclose(survey.probability, ranked["probability"], atol=1e-3)
    single = radiosift.find(cube, threads=1).catalogue
    for name in ("x", "z", "flux", "w20", "x_min", "z_max", "flags"):
        np.testing.assert_allclose(single[name], result.catalogue[name], rtol=1e-3)


@pytest.mark.parametrize("kind", ["ska", "askap", "wsrt", "survey"])
def test_cube_with_no_galaxies_gives_an_empty_catalogue_with_every_column(kind, small_result):
    mock = preset(kind, (256, 192, 192), galaxies=0, seed=5)
    # Galactic emission is a source too.
    mock = replace(mock, artefacts=replace(mock.artefacts, foreground=0))
    catalogue = radiosift.find(mock.cube()).catalogue
    assert len(catalogue) == 0
    assert catalogue.colnames == small_result.catalogue.colnames


@pytest.mark.parametrize("power", [0, 2])
def test_white_and_beam_smoothed_noise(power):
    telescope = replace(TELESCOPE, noise_power=power, cutoff=9)
    result = radiosift.find(sky(galaxy(40, 50, 60, 30), telescope=telescope).cube())
    np.testing.assert_allclose(positions(result.catalogue), [[40, 50, 60]], atol=2)


@pytest.mark.parametrize(
    ("snr", "beams", "rotation"),
    [(3000, 1, 220), (400, 6, 200), (2000, 20, 150), (45, 12, 200), (25, 1, 280)],
)
def test_bright_large_or_double_horned_galaxy_is_one_row(snr, beams, rotation):
    mock = sky(galaxy(80, 80, 64, snr, beams, rotation, 70), shape=(128, 160, 160))
    (row,) = radiosift.find(mock.cube()).catalogue
    assert row["flux"].value == pytest.approx(
        mock.truth["flux"][0].value, rel=0.2 if snr < 100 else 0.04
    )


@pytest.mark.parametrize(("snr", "beams", "gap_pix"), [(25, 1.5, 9), (80, 2, 11), (300, 4, 17)])
def test_touching_galaxies_are_two_rows(snr, beams, gap_pix):
    mock = sky(
        galaxy(40, 48, 60, snr, beams), galaxy(40 + gap_pix, 48, 66, 0.6 * snr, beams, angle=2)
    )
    catalogue = radiosift.find(mock.cube()).catalogue
    catalogue.sort("x")
    np.testing.assert_allclose(positions(catalogue), positions(mock.truth), atol=2)
    np.testing.assert_allclose(catalogue["flux"], mock.truth["flux"], rtol=0.2)


def test_line_a_few_km_per_s_wide_in_fine_channels():
    narrow = galaxy(30, 34, 300, 10, beams=0.5, rotation=1, inclination=5)
    narrow = replace(narrow, cloud=replace(narrow.cloud, dispersion_kms=1.2))
    mock = sky(narrow, shape=(512, 64, 64), telescope=replace(TELESCOPE, channel_hz=3.5e3))
    (row,) = radiosift.find(mock.cube()).catalogue
    assert row["z"] == pytest.approx(300, abs=2)
    assert row["w50"].value < 10


@pytest.mark.parametrize("channels", [64, 320])
def test_continuum_is_subtracted_and_recorded(channels):
    mock = sky(galaxy(30, 40, 30, 70), shape=(channels, 96, 96))
    hdu = mock.hdu()
    y, x = np.mgrid[:96, :96]
    spectrum = 1 + 0.02 * np.linspace(-1, 1, channels)[:, None, None]
    for x0, y0, level in ((31, 40, 0.02), (70, 60, 0.2), (20, 75, 0.003)):
        hdu.data += level * spectrum * 0.5 ** (4 * ((x - x0) ** 2 + (y - y0) ** 2) / 3.2**2)
    result = radiosift.find(hdu)
    (row,) = result.catalogue
    assert row["flux"].value == pytest.approx(mock.truth["flux"][0].value, rel=0.15)
    assert row["flags"] & Quality.ON_CONTINUUM
    assert result.run["search"]["grid_pixels_with_baseline"] > 50


@pytest.mark.parametrize("blank", [np.nan, 0, np.inf])
def test_padding_and_flagged_channels_give_no_false_rows(blank):
    mock = sky(galaxy(44, 50, 60, 25), galaxy(1, 20, 100, 30), artefacts=Artefacts(edge_noise=2))
    hdu = mock.hdu()
    hdu.data[:, :, 46:] = hdu.data[:12] = hdu.data[30] = blank
    catalogue = radiosift.find(hdu).catalogue
    catalogue.sort("x")
    assert len(catalogue) == 2
    assert catalogue["flags"][0] & Quality.SKY_EDGE
    assert catalogue["flags"][1] & Quality.TOUCHES_BLANK


@pytest.mark.parametrize("value", [np.nan, 0, 1])
def test_cube_with_no_data_gives_no_rows(value):
    cube = sky(shape=(32, 32, 32)).cube()
    result = radiosift.find(replace(cube, store=ArrayStore(np.full(cube.shape, value))))
    assert len(result.catalogue) == 0


@pytest.mark.parametrize("shape", [(3, 8, 8), (5, 9, 200), (700, 10, 8), (17, 33, 21)])
def test_odd_shapes(shape):
    data = np.random.default_rng(1).normal(size=shape)
    cube = sky(shape=(max(shape[0], 8), 8, 8)).cube()
    cube = replace(cube, store=ArrayStore(data), spectral=cube.spectral.cut(slice(0, shape[0])))
    assert len(radiosift.find(cube).catalogue) == 0


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_scale_of_the_values_does_not_matter(factor):
    hdu = sky(galaxy(40, 50, 60, 90), galaxy(70, 20, 40, 11)).hdu()
    usual = radiosift.find(hdu).catalogue
    hdu.data *= np.float32(factor)
    np.testing.assert_allclose(
        radiosift.find(hdu).catalogue["flux"], usual["flux"] * factor, rtol=1e-3
    )


def test_the_cube_is_never_read_whole(small_file):
    cube, sizes = radiosift.open_cube(small_file), []

    class Watched:
        shape = cube.shape

        def read(self, window):
            sizes.append(cube.read(window).size)
            return cube.read(window)

    assert len(radiosift.find(replace(cube, store=Watched())).catalogue) > 5
    assert max(sizes) < np.prod(cube.shape) / 4


def test_finding_needs_neither_torch_nor_the_network(small_file, tmp_path):
    script = f"""
import os, sys
def forbid(event, arguments):
    if event.startswith("socket.") and event != "socket.gethostname":
        os._exit(3)
sys.addaudithook(forbid)
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
import radiosift
radiosift.find({str(small_file)!r}).write({str(tmp_path / "out")!r})
assert "torch" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_one_wild_voxel_hides_no_galaxy():
    population = Population(count=3, faintest=25, rotation_kms=50)
    mock = Mock(shape=(48, 48, 56), telescope=Telescope(beam_pix=3), population=population, seed=1)
    hdu = mock.hdu()
    hdu.data[5, 20, 20] = 10_000 * hdu.data.std()
    catalogue = radiosift.find(hdu).catalogue
    assert score(catalogue, mock.truth).depth == len(catalogue) == 3


def test_stripes_are_taken_out_so_that_their_channels_still_count():
    clean = sky(galaxy(50, 44, 60, 12, rotation=40), galaxy(20, 70, 60, 300, beams=3))
    hdu = clean.hdu()
    y, x = np.mgrid[:96, :96]
    for channel in range(50, 70):
        hdu.data[channel] += 2 * TELESCOPE.rms_jy * np.sin(0.31 * x + 0.012 * channel * y + channel)
    expected, result = radiosift.find(clean.cube()).catalogue, radiosift.find(hdu)
    assert result.run["search"]["striped_channels"] == 20
    for name in ("snr", "flux"):
        np.testing.assert_allclose(result.catalogue[name], expected[name], rtol=0.05)


def test_noise_that_rises_along_the_band_is_followed():
    hdu = sky(shape=(96, 96, 96)).hdu()
    rise = np.linspace(1, 2, 96)
    hdu.data *= rise[:, None, None]
    np.testing.assert_allclose(
        radiosift.find(hdu).noise.channel_rms(), rise * TELESCOPE.rms_jy, rtol=0.1
    )
