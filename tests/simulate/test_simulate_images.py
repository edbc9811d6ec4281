"""Mock images hold what their truth says."""

from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from scipy import fft

from radiosift import InputError, open_cube
from radiosift.core.beam import ellipse_axes, gaussian_area
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.simulate import Telescope
from radiosift.simulate.continuum import (
    Group,
    ImageArtefacts,
    MockImage,
    image_preset,
    read_first,
    read_radio_galaxies,
    varied_image,
)
from radiosift.simulate.continuum import mock as mock_module
from radiosift.simulate.telescope import Response

TELESCOPE = Telescope(beam_pix=4, beam_ratio=1.4, beam_pa_deg=30, channel_hz=1e8, cutoff=2)
KINDS = ("point", "pair", "resolved", "double", "triple", "diffuse", "shell", "tail")
EVERY_KIND = MockImage(
    shape=(300, 260),
    telescope=TELESCOPE,
    groups=tuple(Group(kind, 4, snr=(50, 100), variety=0.6) for kind in KINDS),
)


def test_each_stamp_has_its_true_flux_place_size_and_peak():
    beam, pixel = TELESCOPE.beam_matrix, TELESCOPE.pixel_arcsec * u.arcsec
    for number, row in enumerate(EVERY_KIND.truth):
        stamp, corner = EVERY_KIND.stamp(number)
        y, x = np.indices(stamp.shape).reshape(2, -1) + np.array(corner)[:, None]
        weights = stamp.ravel().astype(float)
        assert weights.sum() / gaussian_area(beam) == pytest.approx(row["flux"].value, rel=2e-3)
        assert np.average([x, y], 1, weights) == pytest.approx([row["x"], row["y"]], abs=0.01)
        assert stamp.max() / TELESCOPE.rms_jy == pytest.approx(row["peak_snr"], rel=0.1)
        moments = FWHM_PER_SIGMA**2 * np.cov([x, y], aweights=weights, bias=True)
        major, minor, angle = ellipse_axes(moments - beam)
        assert u.isclose(major * pixel, row["major"], rtol=0.01, atol=0.1 * pixel)
        if major > 1.2 * minor + 1:
            assert np.degrees(angle - np.pi / 2) % 180 == pytest.approx(row["pa"].value, abs=1)


def test_ideal_snr_is_that_of_a_whitened_filter():
    response = Response(TELESCOPE, (256, 256))
    for number, row in enumerate(EVERY_KIND.truth):
        spectrum = fft.rfft2(EVERY_KIND.stamp(number)[0], (256, 256)) * response.coverage
        power = np.abs(spectrum / response.noise) ** 2 * response.multiplicity
        assert np.sqrt(power.sum()) / TELESCOPE.rms_jy == pytest.approx(row["snr"], rel=0.08)


def test_the_image_is_sources_and_sidelobes_and_noise_of_the_true_rms():
    mock = image_preset("continuum", (900, 1000), seed=4)
    assert mock.sidelobes().max() > 3 * mock.telescope.rms_jy
    noise = (mock.pixels - mock.sources() - mock.sidelobes()) / mock.rms()
    assert noise.std() == pytest.approx(1, abs=0.01)
    assert noise[:100, :100].std() == pytest.approx(1, abs=0.08)
    assert np.abs(noise).max() < 6


def test_the_continuum_preset_has_its_mix():
    truth = image_preset("continuum").truth
    counts = dict(zip(*np.unique(truth["kind"], return_counts=True), strict=True))
    lobed = {"double": 40, "triple": 40}
    assert counts == {"point": 1500, "resolved": 100, "diffuse": 40, "bright": 6} | lobed


def test_strips_leave_no_seams(monkeypatch, tmp_path):
    faults = ImageArtefacts(
        spoilt_above=80, clean_depth=3, raised_noise=3, stripes=1, padding="round"
    )
    mock = replace(EVERY_KIND, artefacts=faults)
    whole = mock.pixels
    monkeypatch.setattr(mock_module, "_STRIP_PIXELS", 1)
    assert len(list(mock.strips())) > 3
    mock.write(tmp_path / "strips.fits")
    written = open_cube(tmp_path / "strips.fits").read()[0]
    np.testing.assert_allclose(written, whole, atol=0.02 * TELESCOPE.rms_jy)


def test_channels_follow_the_spectral_index_and_flux_is_before_the_primary_beam():
    groups = (Group("point", 5, snr=(3e3, 4e3)),)
    mock = replace(EVERY_KIND, groups=groups, channels=4, edge_gain=0.5)
    frequency = mock.cube().spectral.frequency_at(np.arange(4))
    for number, row in enumerate(mock.truth):
        y, x = round(row["y"]), round(row["x"])
        slope = np.polyfit(np.log(frequency), np.log(mock.pixels[:, y, x]), 1)[0]
        assert slope == pytest.approx(row["spectral_index"], abs=0.02)
        apparent = mock.stamp(number)[0].sum() / gaussian_area(TELESCOPE.beam_matrix)
        assert apparent / mock.primary_beam()[y, x] == pytest.approx(row["flux"].value, rel=0.01)


@pytest.mark.parametrize("seed", range(40))
def test_any_varied_image_is_sound_and_repeats(seed):
    shape = (16, 40) if seed % 4 == 0 else (150, 120)
    mock = varied_image(seed, shape)
    np.testing.assert_array_equal(mock.pixels, varied_image(seed, shape).pixels)
    assert np.mean(np.isfinite(mock.pixels) & (mock.pixels != 0)) > 0.6
    assert all(np.isfinite(mock.truth[name]).all() for name in ("ra", "snr", "extent", "flux"))


def test_a_template_keeps_its_shape_at_the_size_asked_for(tmp_path):
    image = np.zeros((60, 60), np.float32)
    image[30, [10, 50]] = 1
    fits.writeto(tmp_path / "double.fits", image)
    group = Group("real", 3, size=(8, 8), templates=read_radio_galaxies(tmp_path))
    truth = replace(EVERY_KIND, groups=(group,)).truth
    assert truth["extent"].value / TELESCOPE.pixel_arcsec / 4 == pytest.approx(8, rel=0.05)
    assert np.all(truth["minor"] < truth["major"] / 10)
    fits.writeto(tmp_path / "empty.fits", 0 * image)
    with pytest.raises(InputError, match=r"empty\.fits"):
        read_radio_galaxies(tmp_path)


def test_no_first_template_comes_from_a_morphology_test(tmp_path):
    flux = np.random.default_rng(0).normal(size=(5, 40, 40))
    flux[:, 18:22, 15:25] += 100 * np.arange(1, 6)[:, None, None]
    train = np.array(["train"] * 5)
    split = np.where(np.arange(5) == 0, "test", train)
    places = {"ra": np.arange(5.0), "dec": np.zeros(5)}
    np.savez(
        tmp_path / "mirabest",
        flux=flux,
        size_arcsec=np.full(5, 20),
        split=split,
        split_f=train,
        **places,
    )
    np.savez(tmp_path / "radiogalaxydataset", ra=[2.001], dec=[0], split=["train"], cv_fold=[-1])
    np.savez(tmp_path / "frdeep_v2", ra=[3, 4], dec=[0, 0], split=["test", "train"])
    for held_out, peak in ((False, 500), (True, 200)):
        (galaxy,) = read_first(tmp_path, held_out=held_out)
        assert galaxy.weights.max() == pytest.approx(peak, abs=5)
