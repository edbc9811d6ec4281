"""Folders with no measurements.npz, such as those of version 0.1, give what their products hold."""

import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from folders import contents, every_product, write_verdicts

import radiosift
from radiosift import InputError
from radiosift.io.tables.reading import read_table

RELEASE = Path(__file__).parents[1] / "stored" / "0.1"


@pytest.fixture(params=["cube_results", "image_results"])
def old(request, tmp_path):
    """A folder of version 0.1, away from its input. Row 1 is accepted, and row 2 rejected."""
    return shutil.copytree(RELEASE / request.param, tmp_path / "old")


def test_the_first_releases_folders_load_without_their_input(old):
    loaded = radiosift.load(old)
    labels, header = fits.getdata(old / "mask.fits", header=True)
    for result in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert isinstance(result, radiosift.Result)
        assert np.array_equal(result.catalogue["flux"], read_table(old / "catalogue.ecsv")["flux"])
        assert np.array_equal(result.mask, labels)
        assert result.source_mask(2).data.sum() == np.sum(labels == 2)
        assert result.wcs.wcs.compare(WCS(header).wcs, cmp=1, tolerance=1e-10)
        assert f"{len(result.catalogue)} sources" in repr(result)
    if loaded.mode == "line":
        assert set(loaded.spectrum(source=2)["id"]) == {2}
    else:
        assert set(loaded.components["source"]) == set(loaded.ids)
    with pytest.raises(InputError, match=r"holds no noise-map\.fits.*find` again"):
        _ = loaded.noise_map
    with pytest.raises(InputError, match="is not at /moved/"):
        loaded.cube.read()
    path = RELEASE / Path(loaded.run["input"]["path"]).name
    assert radiosift.load(old, input=path).cube.shape[1:] == labels.shape[-2:]


def test_they_export_tables_masks_and_verdicts(old, tmp_path):
    before, out = contents(old), tmp_path / "out"
    radiosift.export(old, tmp_path / "copy")
    assert contents(tmp_path / "copy")["mask.fits"] == before["mask.fits"]
    radiosift.export(old, out, verdict="accept", products="catalogue,votable,fits,csv,mask")
    for suffix in ("ecsv", "xml", "fits", "csv"):
        assert read_table(out / f"catalogue.{suffix}")["id"].tolist() == [1]
    labels, header = fits.getdata(old / "mask.fits", header=True)
    assert np.array_equal(fits.getdata(out / "mask.fits"), labels == 1)
    assert WCS(fits.getheader(out / "mask.fits", 1)).wcs.compare(WCS(header).wcs, 1, 1e-10)
    assert radiosift.load(out).run["sources"] == 1
    for options, cause in (
        ({"reliability": 0.9}, "no sources below its reliability of 0.95"),
        ({"products": "report"}, "no product 'report'"),
    ):
        with pytest.raises(InputError, match=f"{cause}.*find` again"):
            radiosift.export(old, tmp_path / "refused", **options)
    assert not (tmp_path / "refused").exists()
    assert contents(old) == before


def test_a_higher_reliability_gives_the_rows_of_a_new_search(searched, tmp_path):
    result, plain, out = searched.result, tmp_path / "plain", tmp_path / "out"
    result.write(plain, products=every_product(result))
    (plain / "measurements.npz").unlink()
    loaded = radiosift.load(plain)
    np.testing.assert_array_equal(loaded.noise_map, result.noise_map)
    fewer = radiosift.export(plain, out, reliability=0.999)
    products = "mask,spectra,noise" + ",cubelets,pv" * (result.mode == "line")
    radiosift.export(searched.folder, tmp_path / "new", reliability=0.999, products=products)
    assert fewer.ids.tolist() == radiosift.load(tmp_path / "new").ids.tolist()
    assert "report" in fewer.run["exported"]["notes"][-1]
    found, wanted = contents(out), contents(tmp_path / "new")
    assert "report.html" not in found
    assert found["noise-map.fits"] == wanted["noise-map.fits"]
    assert set(np.unique(fits.getdata(out / "mask.fits"))) == {0, *fewer.ids}
    if result.mode == "line":
        assert np.array_equal(fewer.mask, fits.getdata(tmp_path / "new" / "mask.fits"))
        assert {name for name in found if "/" in name} == {name for name in wanted if "/" in name}
        np.testing.assert_array_equal(loaded.moment(0).data, result.moment(0).data)
        np.testing.assert_array_equal(*(each.moment(1, source=2).data for each in (fewer, result)))
        with pytest.raises(InputError, match="these rows alone"):
            fewer.moment(0)


def test_regions_and_a_flat_mask_are_made_from_the_catalogue_and_the_mask(searched, tmp_path):
    products = "regions" + ",mask-2d" * (searched.result.mode == "line")
    searched.result.write(tmp_path / "new", products=products)
    (searched.folder / "measurements.npz").unlink()
    radiosift.export(searched.folder, tmp_path / "out", products=products)
    for path in (tmp_path / "new").glob("*.reg"):
        found, wanted = (
            np.array(
                [each.split(",") for each in re.findall(r"\((.*)\)", text.replace('"', ""))], float
            )
            for text in ((tmp_path / "out" / path.name).read_text(), path.read_text())
        )
        np.testing.assert_allclose(found[:, :2], wanted[:, :2], atol=1e-6)
        np.testing.assert_allclose(found[:, 2:4], wanted[:, 2:4], rtol=0.02)
    if searched.result.mode == "line":
        masks = (fits.getdata(tmp_path / name / "mask-2d.fits") for name in ("out", "new"))
        assert np.array_equal(*masks)


@pytest.mark.parametrize("products", ["fits", "votable", "csv", "mask"])
def test_whatever_products_it_has_it_loads(searched, tmp_path, products):
    searched.result.write(tmp_path / "plain", products=products)
    (tmp_path / "plain" / "measurements.npz").unlink()
    loaded = radiosift.load(tmp_path / "plain")
    assert loaded.ids.tolist() == searched.result.ids.tolist()
    assert loaded.wcs.array_shape == searched.result.mask.shape
    write_verdicts(tmp_path / "plain", searched.result, {1: "accept"})
    if products == "mask":
        assert loaded.source_mask(2).data.sum() == searched.result.source_mask(2).data.sum()
        with pytest.raises(InputError, match="no product 'csv'"):
            radiosift.export(tmp_path / "plain", tmp_path / "out", products="csv")
        with pytest.raises(InputError, match="no catalogue"):
            radiosift.export(tmp_path / "plain", tmp_path / "out", verdict="accept")
    else:
        radiosift.export(
            tmp_path / "plain", tmp_path / "out", products="catalogue", verdict="accept"
        )
        (row,) = read_table(tmp_path / "out" / "catalogue.ecsv")
        assert row["x"] == pytest.approx(searched.result.catalogue["x"][1])
