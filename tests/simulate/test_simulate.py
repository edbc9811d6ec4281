"""The simulator, checked from its pixels alone."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from skies import TELESCOPE, galaxy, sky

import radiosift
from radiosift import InputError
from radiosift.core.spectral_axis import line_width
from radiosift.evaluate.matching import depth, match
from radiosift.simulate import Artefacts, Telescope, preset
from radiosift.simulate.galaxies import read_templates
from radiosift.simulate.population import Galaxy
from radiosift.simulate.real_noise import RealNoise
from radiosift.simulate.shapes import SHAPES, shaped


@pytest.mark.parametrize(("hanning", "correlation"), [(False, 0), (True, 2 / 3)])
def test_noise_level_and_channel_correlation(hanning, correlation):
    data = sky(telescope=replace(TELESCOPE, hanning=hanning)).hdu().data
    assert data.std() == pytest.approx(TELESCOPE.rms_jy, rel=0.01)
    assert np.mean(data[1:] * data[:-1]) / data.var() == pytest.approx(correlation, abs=0.01)


@pytest.mark.parametrize("power", [1, 2])
def test_noise_spectrum_follows_the_beam(power):
    data = sky(telescope=replace(TELESCOPE, noise_power=power, beam_pix=4)).hdu().data
    spectrum = np.mean(np.abs(np.fft.rfft(data)) ** 2, axis=(0, 1))
    # The transform of a Gaussian beam falls to half at 0.441 cycles per FWHM.
    assert np.interp(0.441 / 4 * 96, np.arange(49), spectrum) / spectrum[0] == pytest.approx(
        0.5**power, rel=0.06
    )


def test_truth_describes_the_pixels():
    mock = sky(galaxy(40.3, 50.6, 60.2, 1e5, beams=4, angle=0))
    cube, (true,) = mock.cube(), mock.truth
    jy = cube.read().astype(float) * cube.jy_per_pixel[:, None, None]
    assert jy.sum() * TELESCOPE.channel_hz == pytest.approx(true["flux_hz"].value, rel=0.003)
    z, y, x = (np.sum(jy * index) / jy.sum() for index in np.indices(jy.shape))
    np.testing.assert_allclose([x, y, z], [40.3, 50.6, 60.2], atol=0.1)
    # Lower frequencies recede, and they lie towards +x, which is west.
    assert np.argmax(jy[:57].sum(axis=(0, 1))) > 41
    assert true["pa_kin"].value == pytest.approx(270)


def test_ideal_snr_is_a_matched_filters_in_white_noise():
    telescope = replace(TELESCOPE, noise_power=0, cutoff=9)
    signal = (
        sky(galaxy(40, 50, 60, 8), telescope=telescope).hdu().data
        - sky(telescope=telescope).hdu().data
    )
    assert np.sqrt(np.sum(signal**2)) / telescope.rms_jy == pytest.approx(8, rel=0.02)


def test_artefacts_are_there():
    artefacts = Artefacts(continuum=5, striped=0.05, flagged=0.05, edge_noise=3, round_field=True)
    data = sky(artefacts=artefacts).hdu().data / TELESCOPE.rms_jy
    flagged = np.isnan(data).all(axis=(1, 2))
    assert 3 <= flagged.sum() <= 6
    data = data[~flagged]
    assert np.isnan(data[:, 0, 0]).all()
    assert data[:, 44:52, 1:3].std() > 2.3 * data[:, 44:52, 44:52].std()
    assert data[:, 32:64, 32:64].std(axis=(1, 2)).max() > 1.4


def test_file_equals_memory(small_mock, small_file):
    np.testing.assert_array_equal(fits.getdata(small_file), replace(small_mock).hdu().data)


def test_held_out_templates_are_real_and_apart(data):
    held, used = (read_templates(data / "line-templates", held_out=flag) for flag in (True, False))
    assert (len(held), len(used)) == (9, 19)
    assert not {each.path for each in held} & {each.path for each in used}
    truth = preset("wsrt", (128, 64, 64), galaxies=30, templates=held).truth
    assert set(truth["inclination"].value) <= {each.inclination_deg for each in held}


def test_second_row_on_a_galaxy_is_false():
    truth = sky(galaxy(20, 20, 30, 9), galaxy(60, 60, 90, 9)).truth
    rows = np.array([[61, 60, 92], [60, 60, 90], [20, 30, 30], [20, 20, 60], [20, 21, 35]])
    assert match(rows, truth).tolist() == [1, -1, -1, -1, 0]


def test_a_row_with_no_position_is_refused():
    truth = sky(galaxy(20, 20, 30, 9), galaxy(60, 60, 90, 9)).truth
    rows = truth["x", "y", "z"]
    rows["x"][0] = np.nan
    with pytest.raises(radiosift.InputError, match="'x' has no value in row 1"):
        radiosift.score(rows, truth)
    rows["x"][0] = 99
    assert radiosift.score(rows, truth).matched.tolist() == [-1, 1]
    assert "0 of 0 rows are true" in str(radiosift.score(rows[:0], truth))
    assert radiosift.score(rows, truth[:0]).reliability == 0
    truth.meta["format_version"] = 2
    with pytest.raises(radiosift.InputError, match="newer radiosift"):
        radiosift.score(rows, truth)


@pytest.mark.parametrize("kind", ["ska", "deep"])
def test_a_mock_replaces_no_file_unasked(kind, tmp_path):
    mock, path = radiosift.mock(kind, size=16, channels=8), tmp_path / "mock.fits"
    path.write_text("mine")
    with pytest.raises(radiosift.InputError, match="already exists"):
        mock.write(str(path))
    assert path.read_text() == "mine"
    with pytest.raises(radiosift.InputError, match=r"\.fits"):
        mock.write(tmp_path / "mock.jpx")
    mock.write(path, overwrite=True)
    assert radiosift.open_cube(path).shape == (8, 16, 16)


def test_a_mock_that_cannot_be_what_was_asked_is_refused(tmp_path):
    for options, index, cure in [
        ({"kind": "vla"}, "", "askap"),
        ({"size": 100_000}, "", "Ask for less"),
        ({"templates": tmp_path}, "", "wsrt or survey"),
        ({"kind": "wsrt", "templates": tmp_path}, "", "no FITS file"),
        ({"kind": "wsrt", "templates": tmp_path}, "G01 60", "column 5"),
    ]:
        (tmp_path / "metadata.txt").write_text(index)
        with pytest.raises(radiosift.InputError, match=cure):
            radiosift.mock(**options)


def test_depth_is_the_longest_pure_part():
    assert depth(np.array([False] + [True] * 19 + [False, True])) == 19
    assert depth(np.array([False, True])) == 0


def test_completeness_does_not_depend_on_the_direction_of_the_spectral_axis():
    hdu = preset("ska", (90, 128, 128), galaxies=5, seed=1).hdu()
    rising = radiosift.completeness(hdu, galaxies=50, region="z=0:69").injections
    hdu.data = hdu.data[::-1]
    hdu.header["CRPIX3"], hdu.header["CDELT3"] = 91 - hdu.header["CRPIX3"], -hdu.header["CDELT3"]
    falling = radiosift.completeness(hdu, galaxies=50, region="z=20:89").injections
    assert list(falling["found"]) == list(rising["found"])
    np.testing.assert_allclose(falling["z"], 89 - rising["z"])


@pytest.mark.parametrize(("kind", "galaxies"), [("ska", 120), ("continuum", 200)])
def test_completeness_is_of_the_whole_field_and_of_true_fluxes(kind, galaxies, tmp_path):
    """The primary beam is three times lower in the right half, so less is found there."""
    shape = {"size": 160, "channels": 96, "galaxies": 3} if kind == "ska" else {"size": 512}
    hdu = radiosift.mock(kind, **shape).hdu()
    half, gain = shape["size"] // 2, np.ones_like(hdu.data[:1])
    gain[..., half:] = 1 / 3
    fits.writeto(tmp_path / "beam.fits", gain, hdu.header)
    result = radiosift.completeness(hdu, galaxies=galaxies, primary_beam=tmp_path / "beam.fits")
    rows = result.injections
    left, right = rows[rows["x"] < half], rows[rows["x"] > half]
    assert abs(np.log(left["flux"].value).mean() - np.log(right["flux"].value).mean()) < 0.5
    assert left["found"].mean() > right["found"].mean() + 0.2
    if kind == "continuum":
        assert np.nanmedian(right["measured_flux"] / right["flux"]).value == pytest.approx(1, 0.15)


def of_shape(shape, beams, width_kms, centre=(60.2, 50.6, 40.3)):
    cloud = shaped(shape, np.random.default_rng(1), 4000, width_kms)
    size = beams * TELESCOPE.beam_pix
    return Galaxy(cloud=cloud, centre=np.array(centre), diameter_pix=size, angle_rad=1, snr=1e5)


@pytest.mark.parametrize("shape", SHAPES)
def test_truth_describes_the_pixels_of_every_shape(shape):
    mock = sky(of_shape(shape, 5, 300))
    cube, (true,) = mock.cube(), mock.truth
    jy = cube.read().astype(float) * cube.jy_per_pixel[:, None, None]
    assert jy.sum() * TELESCOPE.channel_hz == pytest.approx(true["flux_hz"].value, rel=0.005)
    z, y, x = (np.sum(jy * index) / jy.sum() for index in np.indices(jy.shape))
    np.testing.assert_allclose([x, y, z], [40.3, 50.6, 60.2], atol=0.15)
    w50 = line_width(jy.sum(axis=(1, 2)), 0.5) * cube.spectral.width_kms[60]
    assert w50 == pytest.approx(true["w50"].value, rel=0.05)


@pytest.mark.parametrize("x", [40, 40.25, 40.5])
def test_a_point_has_the_width_of_the_beam_wherever_it_lies(x):
    plane = sky(of_shape("gaussian", 0.02, 100, (60, 50, x))).hdu().data[60]
    offsets = np.arange(35, 46) - x
    beam = 0.5 ** ((2 * offsets / TELESCOPE.beam_pix) ** 2)
    np.testing.assert_allclose(plane[50, 35:46] / plane[50].sum(), beam / beam.sum(), atol=0.005)


def test_real_noise_keeps_its_correlations_and_leaves_out_the_galaxy(tmp_path):
    telescope = Telescope(beam_ratio=1.5, beam_pa_deg=90, noise_power=2, hanning=True)
    source = sky(galaxy(48, 48, 30, 300), shape=(60, 96, 96), telescope=telescope)
    source.write(tmp_path / "real.fits")
    noise = RealNoise.read(tmp_path / "real.fits")
    made = sky(telescope=noise.telescope(TELESCOPE), noise=noise)
    data, real = made.hdu().data / TELESCOPE.rms_jy, source.hdu().data[:12]
    assert made.telescope.hanning
    assert made.telescope.beam_ratio == pytest.approx(1.5)
    assert data.std() == pytest.approx(1, rel=0.03)
    assert np.abs(data).max() < 6
    for axis in range(3):
        ours, theirs = (np.mean(np.diff(a, axis=axis) ** 2) / a.var() for a in (data, real))
        assert ours == pytest.approx(theirs, rel=0.15)
    sky(shape=(8, 96, 96)).write(tmp_path / "short.fits")
    with pytest.raises(InputError, match="too little empty sky"):
        RealNoise.read(tmp_path / "short.fits")
