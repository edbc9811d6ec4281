"""Real cubes, against SoFiA 2.5.1's measurements at 5 and 4 sigma."""

from dataclasses import replace

import numpy as np
import pytest
from arrays import ArrayStore
from skies import positions

import radiosift
from radiosift.simulate.random_skies import changes

# For each galaxy: x, y, z; the range of fluxes in Jy km/s; W20 in km/s.
REFERENCES = {
    "eridanus_sub_20_cube.fits": [((28, 31, 45), (10.3, 11.1), 215)],
    "eridanus_sub_9_cube.fits": [((31, 46, 61), (8.4, 9.5), 354)],
    "hipass_ngc3887.fits": [((22, 19, 11), (40, 44), 250), ((10, 11, 10), (3, 6), None)],
    "ngc5204.fits": [((81, 87, 23), (130, 130), 131)],
    "ngc6946.fits": [((50, 49, 44), (916, 916), 224)],
    "ngc4047_co.fits.gz": [((66, 64, 22), (160, 175), 310)],
    "ugc1281.fits": [((68, 78, 23), (39, 39), None)],
    "ngc4710_co.fits": [((65, 65, 21), (352, 352), None)],
    "ngc3256_alma.fits": [((68, 64, 25), (923, 923), 319)],
    "wein069.fits": [
        ((32, 38, 43), None, None),
        ((107, 33, 39), None, None),
        ((87, 30, 37), None, None),
    ],
}


@pytest.mark.parametrize("name", REFERENCES)
def test_each_galaxy_is_one_row_with_its_flux(data, name):
    catalogue = radiosift.find(data / "line" / name).catalogue
    # The noise rises so steeply at the rim of the CO field that one faint row appears there.
    assert len(catalogue) - len(REFERENCES[name]) in ((0, 1) if "co" in name else (0,))
    for place, fluxes, w20 in REFERENCES[name]:
        (row,) = catalogue[np.abs(positions(catalogue) - place).max(axis=1) < 6]
        if fluxes:
            assert 0.85 * fluxes[0] <= row["flux"].value <= 1.15 * fluxes[1]
        if w20:
            assert row["w20"].value == pytest.approx(w20, rel=0.12)


@pytest.mark.parametrize("name", ["ngc5204.fits", "ngc6946.fits"])
def test_a_galaxy_that_fills_the_field_does_not_raise_the_noise(data, name):
    result = radiosift.find(data / "line" / name)
    below = [np.sqrt(np.mean(plane[plane < 0] ** 2)) for plane in result.cube.read()]
    ratios = result.noise.channel_rms() / below
    assert np.median(ratios) == pytest.approx(1, abs=0.05) and ratios.max() < 1.15


def test_real_noise_gives_no_row(data):
    assert len(radiosift.find(data / "line" / "wsrt_noise.fits").catalogue) == 0


@pytest.mark.parametrize(
    "name", ["eridanus_sub_20_cube", "eridanus_sub_9_cube", "hipass_ngc3887", "wsrt_noise"]
)
def test_sign_flipped_cube_gives_no_row(data, name):
    cube = radiosift.open_cube(data / "line" / f"{name}.fits")
    assert len(radiosift.find(replace(cube, store=ArrayStore(-cube.read()))).catalogue) == 0


def test_missing_beam_masks_fluxes_until_one_is_given(data):
    path = data / "line" / "wein069.fits"
    without = radiosift.find(path)
    assert without.catalogue["flux"].mask.all()
    assert "--beam" in without.run["notes"][0]
    assert np.all(radiosift.find(path, beam="23arcsec,16arcsec,0deg").catalogue["flux"].value > 0)


def test_velocity_axis_without_rest_frequency_has_velocities_and_no_frequencies(data):
    (row,) = radiosift.find(data / "line" / "ngc5204.fits").catalogue
    assert row["velocity"].value == pytest.approx(200, abs=5)
    assert row["ra"].value == pytest.approx(202.402, abs=0.005)
    assert row["frequency"].mask
    assert row["flux_hz"].mask


def test_galactic_cube_in_kelvin(data):
    catalogue = radiosift.find(data / "line" / "galactic_cloud.fits").catalogue
    assert catalogue["l"][0].value == pytest.approx(358.15, abs=0.05)
    assert catalogue["flux"][0].value > 5
    assert catalogue["mass_hi"].mask.all()


def test_cube_that_is_mostly_blank_and_mostly_galaxy(data):
    (row,) = radiosift.find(data / "line" / "ngc2403_regridded.fits").catalogue
    assert np.hypot(row["x"] - 20, row["y"] - 20) < 2


@pytest.mark.parametrize(
    ("name", "change", "flux"),
    [
        ("eridanus_sub_9_cube", lambda cube: changes.averaged(cube, 3), 9.1),
        ("eridanus_sub_9_cube", lambda cube: changes.averaged(cube, 5), 9.1),
        ("ngc4710_co", lambda cube: changes.smoothed(cube, 10), 351),
        ("ugc1281", changes.padded, 39),
    ],
)
def test_changed_cube_keeps_its_row_and_its_flux(data, name, change, flux):
    cube = radiosift.open_cube(data / "line" / f"{name}.fits")
    changed = change(cube)
    (row,) = radiosift.find(changed.cube).sources
    per_voxel = np.median(cube.jy_per_pixel * cube.spectral.width_kms) / changed.gain
    assert row.line.integrated_flux.value * per_voxel == pytest.approx(flux, rel=0.15)


def test_line_that_fills_the_region(data):
    catalogue = radiosift.find(data / "line" / "hipass_ngc3887.fits", region="z=2:20").catalogue
    assert catalogue["flux"][0].value == pytest.approx(44, rel=0.15)


def test_cloud_that_fills_the_field_and_the_band(data):
    result = radiosift.find(data / "line" / "l1448_13co.fits")
    (source,), pixels = result.sources, np.nan_to_num(result.cube.read())
    assert source.mask_flux.value == pytest.approx(pixels.sum(), rel=0.05)


def test_hyperfine_groups_are_a_row_each(data):
    catalogue = radiosift.find(data / "line" / "nh3_11.fits").catalogue
    groups = np.sort(catalogue["z"][catalogue["snr"] > 20])
    np.testing.assert_allclose(groups, [68, 140, 192, 240, 312], atol=4)


def test_noisy_seam_gives_no_row_with_the_sign_flipped(data):
    cube = radiosift.open_cube(data / "line" / "ccs_m025.fits")
    assert len(radiosift.find(changes.flipped(cube).cube).catalogue) == 0


@pytest.mark.parametrize(("name", "rms"), [("l1448_13co", 0.16), ("nh3_11", 0.3)])
def test_emission_that_fills_channels_leaves_their_noise_as_it_is(data, name, rms):
    found = radiosift.find(data / "line" / f"{name}.fits").noise.channel_rms()
    assert np.percentile(found, [5, 95]) == pytest.approx(rms, rel=0.25)
