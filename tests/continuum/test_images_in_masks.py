"""`find --mask` on images."""

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from painted import BEAM, nearest, sigmas, sky

import radiosift
from radiosift import InputError, Quality
from radiosift.cli import main
from radiosift.core.beam import gaussian_area

HDU = sky((60, 70, 12), (170.3, 60.6, 100), (120, 180, 1500, 5, 2.5, 30), (40, 200, 15))
Y, X = np.indices((240, 240))
ALL_PRODUCTS = (
    "catalogue,mask,report,votable,fits,csv,regions,noise,model,residual,shapelets,skymodel,pybdsf"
)


@pytest.fixture(scope="module")
def noise():
    return radiosift.estimate_noise(HDU)


@pytest.fixture(scope="module")
def plain(noise):
    return radiosift.measure_sources(noise)


def label_at(result, x, y):
    return nearest(result.catalogue, x, y)["id"]


def assert_plain_sums(rows, mask):
    sums = [HDU.data[0][mask == label].sum(dtype=float) for label in rows["id"]]
    np.testing.assert_allclose(rows["flux_mask"].value, np.divide(sums, gaussian_area(BEAM)), 1e-5)


def test_our_own_mask_gives_our_own_rows(plain, tmp_path):
    plain.write(tmp_path, products="mask")
    again = radiosift.find(HDU, mask=tmp_path / "mask.fits")
    for name in plain.catalogue.colnames:
        np.testing.assert_array_equal(again.catalogue[name], plain.catalogue[name], name)
    np.testing.assert_array_equal(again.components["flux"], plain.components["flux"])
    assert_plain_sums(again.catalogue, plain.mask)


def test_joined_points_keep_their_wings_and_a_split_galaxy_keeps_its_flux(plain, tmp_path):
    first, second, galaxy = (label_at(plain, *xy) for xy in ((60, 70), (40, 200), (120, 180)))
    mask = plain.mask.copy()
    mask[np.isin(mask, [first, second])] = 50
    mask[(mask == galaxy) & (X > 120)] = 900
    mask[10:30, 100:130] = 77
    HDU.writeto(tmp_path / "image.fits")
    fits.writeto(tmp_path / "mask.fits", mask)
    out = tmp_path / "out"
    options = ["--mask", str(tmp_path / "mask.fits"), "-o", str(out), "--products", ALL_PRODUCTS]
    assert main(["find", str(tmp_path / "image.fits"), *options]) == 0
    rows, parts = (QTable.read(out / f"{name}.ecsv") for name in ("catalogue", "components"))
    assert (
        rows["id"].tolist() == np.unique(mask)[1:].tolist() == np.unique(parts["source"]).tolist()
    )
    np.testing.assert_array_equal(fits.getdata(out / "mask.fits"), mask)
    assert_plain_sums(rows, mask)
    by_id, before = {row["id"]: row for row in rows}, plain.catalogue["flux"]
    assert u.isclose(by_id[50]["flux"], before[first - 1] + before[second - 1], rtol=1e-5)
    assert by_id[50]["components"] == 2 and by_id[50]["flux_mask"] < 0.95 * by_id[50]["flux"]
    left, right = by_id[galaxy], by_id[900]
    assert sigmas(left["flux"] + right["flux"]) == pytest.approx(1500, rel=0.04)
    assert left["x"] < 116 and right["x"] > 124
    for half in (left, right):
        assert half["flags"] & Quality.FROM_PIXELS and half["flags"] & Quality.BLENDED
        assert u.isclose(half["flux"], half["flux_mask"], rtol=0.01)
    assert by_id[77]["flags"] & Quality.UPPER_LIMIT and by_id[77]["x"] == 114.5
    assert u.allclose(radiosift.load(out).catalogue["flux_mask"], rows["flux_mask"])


def test_a_point_that_is_cut_in_two_is_not_counted_twice(noise, plain):
    mask = np.where(plain.mask == label_at(plain, 170, 61), 2 + (X > 170), 0)
    rows = radiosift.measure_sources(noise, mask).catalogue
    assert sigmas(rows["flux"].sum()) == pytest.approx(100, rel=0.05)


def test_a_threshold_mask_gives_the_whole_flux_of_faint_points(noise, plain):
    result = radiosift.measure_sources(noise, HDU.data[0] > 5 * noise.rms.value)
    assert len(result.catalogue) == 4
    row = nearest(result.catalogue, 60, 70)
    assert row["flux"] == nearest(plain.catalogue, 60, 70)["flux"] > 1.3 * row["flux_mask"]


def test_the_shape_of_what_is_summed(plain):
    faint = sky((120, 120, 900, 8, 4, 30), seed=6)
    mask = np.hypot(X - 120, Y - 120) < 42
    mask[119:122, 119:122] = False
    (row,) = radiosift.find(faint, mask=mask).catalogue
    assert row["flags"] & Quality.FROM_PIXELS and row["kind"] == "extended"
    assert abs(sigmas(row["flux"]) - 890) < 3 * sigmas(row["flux_err"])
    assert row["major"].to_value(u.arcsec) == pytest.approx(48, rel=0.12)
    assert row["pa"].to_value(u.deg) == pytest.approx(120, abs=8)


@pytest.mark.parametrize("side", [2, 5, 12])
def test_errors_match_the_scatter_of_empty_apertures(side):
    mask = ((side > X % 16) & (side > Y % 16)) * (Y // 16 * 20 + X // 16 + 2)
    rows = radiosift.find(sky(), mask=mask).catalogue
    assert float(np.std(rows["flux_mask"] / rows["flux_mask_err"])) == pytest.approx(1, abs=0.15)


def test_blank_pixels_and_other_grids():
    data = HDU.data.copy()
    data[:, :20] = np.nan
    mask = np.zeros((240, 240), int)
    mask[2:9, 50:60], mask[15:30, :10] = 3, 8
    blank, cut = radiosift.find((data, HDU.header), mask=mask).catalogue
    assert blank["flux"].mask and blank["flags"] & Quality.TOUCHES_BLANK
    assert np.isfinite(cut["flux"]) and cut["flags"] & Quality.SKY_EDGE
    with pytest.raises(InputError, match="240 x 240 pixels and 2 channels"):
        radiosift.find(HDU, mask=np.stack([mask, mask]))
