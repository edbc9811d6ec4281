"""A noise map or a primary beam that changes across a source does not change its measurements."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from painted import RMS, changed, sigmas, sky
from scipy import ndimage

import radiosift
from radiosift import Quality

ROWS, COLUMNS = np.indices((240, 240))


def bump(x, y, sigma):
    return np.exp(-((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / (2 * sigma**2))


def observed(light, option, shape):
    """Give an image of `light` and the options that describe it, with a map of this shape."""
    noise = sky()
    given = fits.PrimaryHDU(shape[None].astype(np.float32), noise.header)
    pixels = light + noise.data * shape if option == "noise" else light * shape + noise.data
    return changed(noise, lambda _: pixels.astype(np.float32)), {option: given}


def light_of(*gaussians):
    return sky(*gaussians).data - sky().data


MAPS = [
    ("noise", 1 + 4 * bump(112, 120, 14)),
    ("primary_beam", bump(60, 120, 40).clip(0.02)),
]


@pytest.mark.parametrize(("option", "shape"), MAPS)
def test_a_gaussian_keeps_its_flux_place_and_size(option, shape):
    image, options = observed(light_of((120, 120, 20_000, 8, 8, 0)), option, shape)
    result = radiosift.find(image, **options)
    row = result.catalogue[0]
    assert sigmas(row["flux"]) == pytest.approx(20_000, rel=0.03)
    assert [row["x"], row["y"]] == pytest.approx([120, 120], abs=0.7)
    assert result.sources.rows["major"][0] == pytest.approx(32, rel=0.06)


@pytest.mark.parametrize(("option", "shape"), MAPS)
def test_a_summed_flux_is_that_of_the_pixels(option, shape):
    disc = ndimage.gaussian_filter(1000.0 * (np.hypot(COLUMNS - 120, ROWS - 120) < 35), 1.7)
    image, options = observed(RMS * disc, option, shape)
    result, flux = radiosift.find(image, **options), disc.sum() / 18.129
    assert result.catalogue["flags"][0] & Quality.FROM_PIXELS
    assert sigmas(result.catalogue["flux"][0]) == pytest.approx(flux, rel=0.03)
    assert result.catalogue["x"][0] == pytest.approx(120, abs=0.7)


@pytest.mark.parametrize(("option", "shape"), MAPS)
def test_a_forced_flux_allows_for_the_map(option, shape, tmp_path):
    light = light_of((120, 120, 20_000, 8, 8, 0))
    radiosift.find(changed(sky(), lambda pixels: pixels + light)).write(tmp_path / "first")
    image, options = observed(light, option, shape)
    (row,) = radiosift.find(image, at=tmp_path / "first", **options).catalogue
    assert sigmas(row["flux"]) == pytest.approx(20_000, rel=0.03)


def test_a_point_is_measured_with_a_noise_map_that_is_finer_than_the_cells():
    shape = 1.5 + 0.5 * np.sin(COLUMNS / 4)
    places = [(x, 30 + x * 3 // 4) for x in range(30, 220, 31)]
    image, options = observed(light_of(*((x, y, 300) for x, y in places)), "noise", shape)
    targets = Table(rows=places, names=["x", "y"])
    for at in (None, targets):
        flux = radiosift.find(image, at=at, **options).catalogue["flux"][: len(places)]
        assert sigmas(flux) == pytest.approx([300] * len(places), rel=0.04)
