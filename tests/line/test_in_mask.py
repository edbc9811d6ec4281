"""`find --mask` on cubes."""

import json

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from gaussian_skies import Gaussians
from regions import CirclePixelRegion, PixCoord
from skies import KMS, galaxy, sky

import radiosift
from radiosift import InputError, Quality
from radiosift.cli import main
from radiosift.simulate import preset
from radiosift.simulate.random_skies.instrument import RMS_JY

HDU = sky(
    galaxy(25, 30, 30, 120), galaxy(70, 64, 95, 40), galaxy(20, 70, 80, 12), shape=(128, 88, 96)
).hdu()
ALL_PRODUCTS = (
    "catalogue,mask,moments,report,votable,fits,csv,regions,noise,spectra,mask-2d,cubelets,pv,sofia"
)


@pytest.fixture(scope="module")
def noise():
    return radiosift.estimate_noise(HDU)


@pytest.fixture(scope="module")
def plain(noise):
    return radiosift.measure_sources(noise)


def summed(result, data, mask):
    """The plain sums in Jy km/s."""
    cube, rows = result.cube, result.catalogue
    sums = [np.nansum(data[mask == label], dtype=float) for label in rows["id"]]
    return sums * cube.spectral.width_at(np.asarray(rows["z"])) / cube.pixels_per_beam[0]


def assert_same(table, other):
    for name in other.colnames:
        np.testing.assert_array_equal(table[name], other[name], name)


def test_our_own_mask_gives_our_own_catalogue_and_every_product_takes_gaps(plain, tmp_path):
    HDU.writeto(cube := tmp_path / "cube.fits")
    plain.write(tmp_path / "first", products="mask")
    assert len(plain.catalogue) == 3
    assert_same(radiosift.find(cube, mask=tmp_path / "first/mask.fits").catalogue, plain.catalogue)

    with fits.open(tmp_path / "first/mask.fits") as hdus:
        hdus[1].data[:] = edited = np.array([0, 70_000, 4, 0])[hdus[1].data]
        hdus.writeto(mask := tmp_path / "edited.fits")
    out = tmp_path / "second"
    options = ["--mask", str(mask), "-o", str(out), "--products", ALL_PRODUCTS]
    assert main(["find", str(cube), *options]) == 0
    rows = QTable.read(out / "catalogue.ecsv")
    assert rows["id"].tolist() == [4, 70_000] == radiosift.load(out).ids.tolist()
    np.testing.assert_allclose(rows["flux"], plain.catalogue["flux"][[1, 0]], rtol=1e-6)
    np.testing.assert_array_equal(fits.getdata(out / "mask.fits"), edited)
    assert set(QTable.read(out / "spectra.ecsv")["id"]) == {4, 70_000}
    assert (out / "sources/70000_cube.fits").exists()
    assert "not a target" in QTable.read(out / "candidates.ecsv")["reason"]
    assert json.loads((out / "run.json").read_text())["settings"]["mask"] == str(mask)
    # The mask is an input, so no run may replace it.
    assert main(
        ["find", str(cube), "--mask", str(out / "mask.fits"), "-o", str(out), "--overwrite"]
    )
    np.testing.assert_array_equal(fits.getdata(out / "mask.fits"), edited)


def test_voxels_that_two_masks_share_are_summed_once():
    hdu = preset("ska", (96, 64, 64), galaxies=60, seed=3).hdu()
    noise = radiosift.estimate_noise(hdu)
    first = radiosift.measure_sources(noise)
    assert sum(each.mask.sum() for each in first.sources) > np.count_nonzero(first.mask)
    rows = first.catalogue
    np.testing.assert_allclose(rows["flux_mask"].value, summed(first, hdu.data, first.mask), 1e-5)
    again = radiosift.measure_sources(noise, first.mask).catalogue
    assert_same(
        again["flux", "flux_mask", "flux_mask_err"], rows["flux", "flux_mask", "flux_mask_err"]
    )


def test_rows_are_split_and_joined_and_the_others_stay(noise, plain):
    mask, before = plain.mask.copy(), plain.catalogue
    mask[:30][mask[:30] == 1] = 9
    split = radiosift.measure_sources(noise, mask)
    rows = split.catalogue
    assert rows["id"].tolist() == [1, 2, 3, 9]
    assert_same(rows[1:3], before[1:])
    halves = rows[[0, 3]]
    assert u.isclose(halves["flux"].sum(), before["flux_mask"][0], rtol=2e-3)
    assert np.all(halves["flags"] & Quality.BLENDED) and np.all(halves["probability"] == 1)
    assert halves["z"][1] < 29 < halves["z"][0] and np.all(halves["w50"] < before["w50"][0])
    np.testing.assert_allclose(rows["flux_mask"].value, summed(split, HDU.data, mask), rtol=1e-5)

    joined = radiosift.measure_sources(noise, np.where(plain.mask == 3, 2, plain.mask)).catalogue
    assert joined["id"].tolist() == [1, 2]
    assert u.isclose(joined["flux_mask"][1], before["flux_mask"][1:].sum(), rtol=2e-3)
    assert before["x"][2] < joined["x"][1] < before["x"][1]


def spelled_masks(mask):
    padded = fits.Header(HDU.header, copy=True)
    padded.update(CTYPE4="STOKES", CRVAL4=1, CRPIX4=1, CDELT4=1)
    blanked = np.where(mask, 1, np.nan)
    yield mask > 0
    yield np.ma.masked_invalid(blanked)
    yield fits.PrimaryHDU(blanked[None].astype("f4"), padded)
    yield fits.PrimaryHDU((mask > 0).astype("u1")[:, None])
    yield fits.CompImageHDU((mask > 0).astype("f4"), HDU.header)
    yield fits.ImageHDU((mask > 0).astype("u2"), HDU.header)
    yield fits.PrimaryHDU(np.where(mask, 1, -1).astype("i2"), HDU.header)


def test_zeros_and_ones_are_split_however_they_are_saved(noise, plain, tmp_path):
    for number, mask in enumerate(spelled_masks(plain.mask)):
        if not isinstance(mask, np.ndarray):
            mask.writeto(mask := tmp_path / f"{number}.fits")
        rows = radiosift.measure_sources(noise, mask).catalogue
        assert rows["id"].tolist() == [1, 2, 3]
        np.testing.assert_array_equal(rows["flux_mask"], plain.catalogue["flux_mask"][[0, 2, 1]])


def test_a_lone_source_of_sofia_stays_whole_across_the_gaps_that_it_links(noise, plain):
    mask = fits.PrimaryHDU((plain.mask == 1).astype("i4"), HDU.header)
    mask.data[30] = 0
    assert len(radiosift.measure_sources(noise, mask).catalogue) == 2
    mask.header["ORIGIN"] = "SoFiA 2.0.1"
    assert len(radiosift.measure_sources(noise, mask).catalogue) == 1
    mask.header.add_history("linker.radiusZ = 1")
    assert len(radiosift.measure_sources(noise, mask).catalogue) == 2


def test_a_casa_mask(noise, plain, tmp_path):
    images = pytest.importorskip("casacore.images")
    fits.writeto(tmp_path / "mask.fits", plain.mask.astype("f4"), HDU.header)
    images.image(str(tmp_path / "mask.fits")).saveas(str(tmp_path / "clean.mask"))
    assert_same(
        radiosift.measure_sources(noise, tmp_path / "clean.mask").catalogue, plain.catalogue
    )


def test_empty_sky_gives_honest_errors_and_absorption_its_sign(noise, plain, tmp_path):
    z, y, x = np.indices(HDU.data.shape)
    mask = np.where((z % 16 < 12) & (y % 22 < 14) & (x % 24 < 14), 0, -1)
    mask = (mask == 0) * (z // 16 * 100 + y // 22 * 10 + x // 24 + 2)
    mask[np.isin(mask, mask[plain.mask > 0])] = 0
    result = radiosift.measure_sources(noise, mask)
    rows = result.catalogue
    assert np.std(rows["flux"].value / rows["flux_err"].value) == pytest.approx(1, abs=0.2)
    assert np.mean(rows["flags"] & Quality.UPPER_LIMIT > 0) > 0.97
    np.testing.assert_allclose(rows["flux_mask"].value, summed(result, HDU.data, mask), rtol=1e-4)
    result.write(tmp_path, products="catalogue,report,moments,regions")

    inverted = radiosift.find((-HDU.data, HDU.header), mask=plain.mask).catalogue
    np.testing.assert_allclose(inverted["flux_mask"], -plain.catalogue["flux_mask"], rtol=1e-3)
    np.testing.assert_allclose(inverted["flux"], inverted["flux_mask"], rtol=1e-3)
    np.testing.assert_allclose(inverted["x"], plain.catalogue["x"], atol=1)


@pytest.mark.parametrize(("side", "depth"), [(1, 1), (3, 2), (6, 5)])
def test_errors_are_honest_in_small_labels_too(noise, plain, side, depth):
    z, y, x = np.indices(HDU.data.shape)
    mask = (z % 32 < depth) & (y % 12 < side) & (x % 12 < side)
    mask = mask * (z // 32 * 100 + y // 12 * 10 + x // 12 + 2)
    mask[np.isin(mask, mask[plain.mask > 0])] = 0
    rows = radiosift.measure_sources(noise, mask).catalogue
    assert np.std(rows["flux"].value / rows["flux_err"].value) == pytest.approx(1, abs=0.2)


def test_flux_mask_is_plain_under_stripes(long_file):
    result = radiosift.find(long_file, region="z=:300")
    assert result.run["search"]["striped_channels"] and len(result.ids)
    expected = summed(result, fits.getdata(long_file), result.mask)
    np.testing.assert_allclose(result.catalogue["flux_mask"].value, expected, 1e-5)


def test_flux_mask_subtracts_nothing_and_flux_subtracts_continuum(plain):
    y, x = np.indices(HDU.data.shape[1:])
    data = HDU.data + 10 * HDU.data.std() * 0.5 ** (((x - 25) ** 2 + (y - 30) ** 2) / 1.6**2)
    for mask in (None, np.roll(plain.mask, 1, axis=0)):
        result = radiosift.find((data, HDU.header), mask=mask)
        rows = result.catalogue
        np.testing.assert_allclose(rows["flux_mask"].value, summed(result, data, result.mask), 1e-5)
        assert u.isclose(rows["flux"][0], plain.catalogue["flux"][0], rtol=0.06)
        assert rows["flux_mask"][0] > 1.2 * rows["flux"][0]


def test_an_image_of_labels_holds_in_the_channels_that_are_searched(plain):
    outline = 5 * (plain.mask == 1).any(axis=0)
    result = radiosift.find(HDU, mask=outline, region="z=10:50")
    (row,) = result.catalogue
    assert (row["id"], row["z_min"], row["z_max"]) == (5, 10, 50)
    assert abs(row["flux"] - plain.catalogue["flux"][0]) < 0.05 * row["flux"]
    assert row["flux"].unit == u.Jy * KMS and "every channel" in " ".join(result.run["notes"])


def test_labels_outside_the_region_are_left_out(plain):
    result = radiosift.find(HDU, mask=plain.mask, region="x=50:")
    assert result.catalogue["id"].tolist() == [2]
    assert "2 of the mask's labels are outside --region." in result.run["notes"]
    sheet = np.full(HDU.data.shape[1:], 7)
    spot = CirclePixelRegion(PixCoord(20, 30), 1.5)
    assert radiosift.find(HDU, mask=sheet, region=spot).catalogue["id"].tolist() == [7]


def test_an_empty_mask_gives_an_empty_catalogue(noise, plain, tmp_path):
    result = radiosift.measure_sources(noise, 0 * plain.mask)
    assert len(result.catalogue) == 0 and result.catalogue.colnames == plain.catalogue.colnames
    result.write(tmp_path)


@pytest.mark.parametrize(
    ("change", "cards", "cause"),
    [
        (lambda mask: mask[:, 1:], {}, "its shape is 96 x 87 pixels and 128 channels"),
        (lambda mask: mask[1:], {}, "127 channels"),
        (np.copy, {"CRPIX1": HDU.header["CRPIX1"] + 2}, "2.0 pixels away on the sky"),
        (np.copy, {"CRPIX3": HDU.header["CRPIX3"] + 3}, "3.0 channels from"),
        (np.copy, {"CDELT3": -HDU.header["CDELT3"]}, "run the other way"),
        (lambda mask: mask / 2, {}, "holds 0.5, which is no label"),
        (lambda mask: HDU.data * 1e-3, {}, "which is no label"),
        (lambda mask: mask << 24, {}, "which is no label"),
    ],
)
def test_a_mask_that_cannot_be_used_is_refused_with_the_cause(plain, change, cards, cause):
    mask = fits.PrimaryHDU(change(plain.mask), HDU.header)
    mask.header.update(cards)
    with pytest.raises(InputError, match=cause):
        radiosift.find(HDU, mask=mask)


def test_a_mask_and_targets_do_not_go_together(plain):
    with pytest.raises(InputError, match="one or the other"):
        radiosift.find(HDU, mask=plain.mask, at=plain.catalogue)


def test_line_that_the_search_took_for_continuum_is_measured_above_its_own_baseline():
    cube = Gaussians((120, 40, 40), channel_kms=30)
    cube.add(20, 20, 0, 30, 1e9)
    continuum = cube.data.copy()
    cube.data = np.zeros_like(continuum)
    cube.add(20, 20, 0, 6, 1e9)
    cube.data[:8] = cube.data[-8:] = 0
    line, cube.data = cube.data, cube.data + continuum
    assert not len(radiosift.find(cube.hdu()).catalogue)
    (row,) = radiosift.find(cube.hdu(), mask=line > 0.1).catalogue
    flux = line[line > 0.1].sum() * RMS_JY * 30 / cube.instrument.pixels_per_beam
    assert row["flux"].value == pytest.approx(flux, rel=0.15)
