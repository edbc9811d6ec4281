"""The clean mask, and the sky model that holds the same emission."""

import itertools
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from arrays import ArrayStore
from astropy import units as u
from astropy.io import fits
from astropy.wcs import WCS
from fitted import BEAM_PIX, RMS, Field, drawn, gaussians
from hypothesis import given
from hypothesis import strategies as st
from painted import sky
from scipy import ndimage

import radiosift
from radiosift.core.beam import ellipse_matrix
from radiosift.core.gaussians import squared_distance
from radiosift.core.quality import Quality
from radiosift.products import clean_mask
from radiosift.products.continuum import sky_components
from radiosift.products.continuum.maps import GaussianModel

FIELD = Field(gaussians([40, 120, 200], [50, 140, 60], [100, 40, 20], major=[0, 12, 0]))


def written(result, folder, products="clean-mask"):
    result.write(folder, products=products, overwrite=True)
    with fits.open(folder / "clean-mask.fits", memmap=False) as hdus:
        hdus.verify("exception")
        (hdu,) = hdus
        return fits.PrimaryHDU(hdu.data, hdu.header)


def patch_fluxes(folder):
    fluxes = {}
    for line in (folder / "sources.skymodel").read_text().splitlines():
        if re.match(r"s\d", line):
            _, _, patch, _, _, flux, *_ = line.split(", ")
            fluxes[patch] = fluxes.get(patch, 0) + float(flux)
    return fluxes


def footprint(ellipse):
    reach = int(np.sqrt(ellipse.diagonal().max())) + 1
    offsets = np.dstack(np.mgrid[-reach : reach + 1, -reach : reach + 1][::-1])
    return squared_distance(offsets, ellipse) <= 1


@given(st.integers(0, 99), st.integers(0, 12), st.integers(1, 5), st.integers(0, 179))
def test_growing_is_a_dilation_by_the_ellipse(seed, major, narrowing, degrees):
    mask = np.random.default_rng(seed).random((2, 9, 31)) < 0.02
    ellipse = ellipse_matrix(major + 0.7137, (major + 0.7137) / narrowing, np.radians(degrees))
    expected = ndimage.binary_dilation(mask, footprint(ellipse)[None])
    np.testing.assert_array_equal(clean_mask.grown(mask, ellipse), expected)


def test_an_image_mask_is_the_sources_grown_by_a_beam(tmp_path):
    found = FIELD.result(replace(FIELD, beam_pix=4.1).cube())
    found = replace(found, noise=replace(found.noise, beam=4.1**2 * np.eye(2)))
    mask = written(found, tmp_path, "mask,clean-mask")
    sources = fits.getdata(tmp_path / "mask.fits") > 0
    expected = ndimage.binary_dilation(sources, footprint(found.noise.beam))
    np.testing.assert_array_equal(mask.data, expected)
    assert mask.header["BITPIX"] == -32
    assert "BUNIT" not in mask.header


@pytest.fixture(scope="module")
def line_mask(small_result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("line")
    mask = written(small_result, folder, "mask,clean-mask").data
    return mask.reshape(small_result.cube.shape), fits.getdata(folder / "mask.fits") > 0


def test_a_cube_mask_holds_each_line_in_its_own_channels(line_mask):
    mask, sources = line_mask
    assert mask[ndimage.binary_dilation(sources, np.ones((1, 5, 5)))].all()
    np.testing.assert_array_equal(mask.any(axis=(1, 2)), sources.any(axis=(1, 2)))
    assert mask.mean() < 4 * sources.mean()


def reordered(cube, order):
    """Give the cube three polarisations, and put its four axes in some order."""
    header = WCS(cube.header).sub([1, 2, 3, 0])
    header.wcs.ctype[3], header.wcs.crval[3], header.wcs.crpix[3] = "STOKES", 1, 1
    header = header.sub([axis + 1 for axis in order]).to_header()
    header.update({key: cube.header[key] for key in ("BMAJ", "BMIN", "BPA", "BUNIT")})

    def arrange(values):
        return np.broadcast_to(values, (3, *values.shape)).T.transpose(order).T

    return header, arrange


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 1, 3, 2), (2, 1, 0, 3), (3, 0, 2, 1)])
def test_a_cube_mask_has_the_axes_of_the_file(
    order, small_result, line_mask, tmp_path, monkeypatch
):
    monkeypatch.setattr(clean_mask, "_SLAB_VOXELS", 10**6 if order[0] else 20_000 * order[2] ** 3)
    header, arrange = reordered(small_result.cube, order)
    cube = radiosift.open_cube(fits.PrimaryHDU(arrange(small_result.cube.read()), header))
    noise = replace(small_result.noise, grid=replace(small_result.noise.grid, cube=cube))
    mask = written(replace(small_result, noise=noise), tmp_path)
    assert np.array_equal(mask.data, arrange(line_mask[0]))
    assert all(mask.header[key] == value for key, value in header.items() if key != "BUNIT")


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::5])
def test_an_image_mask_repeats_in_every_plane(order, tmp_path, monkeypatch):
    plane = written(FIELD.result(), tmp_path).data
    monkeypatch.setattr(clean_mask, "_SLAB_VOXELS", 9000)
    bands = FIELD.cube(np.array([FIELD.pixels()] * 2), CTYPE3="FREQ", CRVAL3=1e9, CDELT3=4e8)
    header, arrange = reordered(bands, order)
    cube = radiosift.open_cube(fits.PrimaryHDU(arrange(bands.read()), header))
    mask = written(FIELD.result(cube), tmp_path).data
    assert np.array_equal(mask, arrange(np.array([plane] * 2)))


def test_a_cube_without_a_file_gets_axes_of_its_own(tmp_path):
    cube = replace(FIELD.cube(), header=None)
    mask = written(FIELD.result(cube), tmp_path)
    assert np.array_equal(mask.data[0], written(FIELD.result(), tmp_path).data)
    assert WCS(mask.header).celestial.wcs.compare(cube.sky.wcs, cmp=1, tolerance=1e-9)


def test_memory_does_not_grow_with_the_image(tmp_path):
    found, shape = FIELD.result(), (1, 8000, 8000)
    wide = replace(found.cube, store=ArrayStore(np.broadcast_to(np.float32(0), shape)))
    found = replace(found, noise=replace(found.noise, cube=wide, channels=wide))
    tracemalloc.start()
    clean_mask.write_image_clean_mask(found, tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 40e6
    assert fits.getdata(tmp_path / "clean-mask.fits")[0, 50, 40] == 1
    (tmp_path / "clean-mask.fits").unlink()


@pytest.mark.parametrize(("trough", "kept"), [(0, [1, 1, 1, 1]), (-12, [1, 0, 1, 1])])
def test_what_is_no_higher_than_the_troughs_beside_a_bright_source_is_left_out(
    trough, kept, tmp_path
):
    parts = gaussians([60, 90, 60, 220], [60, 60, 100, 160], [5000, 9, 25, 9])
    field = Field(parts)
    pixels = field.pixels() + drawn(gaussians([30], [60], [trough]), field.shape)
    mask = written(field.result(field.cube(pixels)), tmp_path, "clean-mask,skymodel").data
    assert mask[parts["y"].astype(int), parts["x"].astype(int)].tolist() == kept
    assert list(patch_fluxes(tmp_path)) == [f"s{row + 1}" for row in np.flatnonzero(kept)]


def test_a_negative_source_is_no_trough_and_an_upper_limit_no_source(tmp_path):
    parts = gaussians([60, 90, 30, 220], [60, 60, 60, 160], [5000, 9, -60, 1])
    parts["flags"][3] = Quality.FORCED | Quality.UPPER_LIMIT
    mask = written(Field(parts).result(), tmp_path).data
    assert mask[parts["y"].astype(int), parts["x"].astype(int)].tolist() == [1, 1, 1, 0]


def test_a_source_that_the_edge_cuts_is_in_the_mask(tmp_path):
    found = radiosift.find(sky((-3, 60, 100), (60, 60, 50), shape=(120, 120)))
    assert len(found.catalogue) == 1
    (mask,) = written(found, tmp_path).data
    assert mask[56:65, :4].all()
    assert not mask[:, 12:45].any()


def test_continuum_in_a_cube_is_masked_in_every_channel(small_file, tmp_path):
    with fits.open(small_file) as (hdu, *_):
        data, header = hdu.data[..., :64, :96, :96].copy(), hdu.header
    y, x = np.indices(data.shape[-2:])
    data += 20 * np.nanstd(data) * 2 ** (-4 * ((x - 30) ** 2 + (y - 70) ** 2) / 5**2)
    mask = written(radiosift.find(fits.PrimaryHDU(data, header)), tmp_path).data
    everywhere = mask.reshape(64, 96, 96).all(axis=0)
    assert everywhere[64:77, 24:37].all()
    assert everywhere.sum() < 30**2


@pytest.mark.parametrize("most_pixels", [2**20, 2**12])
def test_the_sky_model_follows_emission_that_is_no_gaussian(most_pixels, tmp_path, monkeypatch):
    monkeypatch.setattr(sky_components, "_MOST_PIXELS", most_pixels)
    hdu, (y, x) = sky((30, 200, 80)), np.indices((240, 240))
    radius = np.hypot(x - 130, y - 110)
    shell = ((radius > 25) & (radius < 45)) * np.where(x > 130, 60.0, 20.0) * RMS
    hdu.data += (shell := ndimage.gaussian_filter(shell, BEAM_PIX / 2.355))
    found = radiosift.find(hdu)
    assert np.any(found.catalogue["flags"] & Quality.FROM_PIXELS)
    (mask,) = written(found, tmp_path, "clean-mask,skymodel").data
    assert mask[shell > RMS / 10].all()
    expected = {f"s{row['id']}": row["flux"].to_value(u.Jy) for row in found.catalogue}
    assert patch_fluxes(tmp_path) == pytest.approx(expected, rel=1e-4)

    def misfit(components):
        model = GaussianModel(components, found.noise.beam).read(slice(0, 240), slice(0, 240))
        return np.linalg.norm((model - shell)[radius < 80]) / np.linalg.norm(shell)

    corrected = misfit(sky_components.sky_components(found)[0])
    assert corrected < misfit(found.sources.gaussians) / 4
