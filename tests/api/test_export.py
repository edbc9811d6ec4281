"""`export` gives what a new search would, and only reads its folder."""

import json
from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from astropy.time import Time
from folders import assert_same_products, contents, every_product, mock_hdu, write_verdicts

import radiosift
from radiosift import InputError
from radiosift.api.folders import FolderSearch
from radiosift.cli import main
from radiosift.io.tables.reading import read_table

MODES = ["line", "continuum"]


@pytest.mark.parametrize("reliability", [0.5, 0.999])
def test_every_product_is_that_of_a_new_search(searched, tmp_path, reliability):
    again = radiosift.find(searched.input, reliability=reliability)
    assert np.sign(len(again.ids) - len(searched.result.ids)) == np.sign(0.95 - reliability)
    again.write(tmp_path / "found", products=(products := every_product(again)))
    before = contents(searched.folder)
    radiosift.export(searched.folder, tmp_path / "out", products=products, reliability=reliability)
    assert_same_products(tmp_path / "out", tmp_path / "found")
    assert contents(searched.folder) == before


def test_an_export_can_be_exported_back(searched, tmp_path):
    radiosift.export(searched.folder, tmp_path / "few", products="csv", reliability=1)
    radiosift.export(tmp_path / "few", tmp_path / "many", reliability=0.1)
    assert (tmp_path / "many" / "catalogue.csv").exists()
    options = {"products": "catalogue,mask", "reliability": 0.95}
    radiosift.export(tmp_path / "many", tmp_path / "back", **options)
    assert_same_products(tmp_path / "back", searched.folder)


def with_shapes(hdu, home):
    (home / "some.reg").write_text("image\ncircle(40,40,38)\n-box(30,30,8,8,0)\n")
    return {"region": home / "some.reg", "negative": True, "noise": 0.9 * np.nanstd(hdu.data)}


def with_maps(hdu, home):
    y, x = np.indices(hdu.shape[-2:], np.float32)
    cube = radiosift.open_cube(hdu)
    width = cube.beam.major_deg * (1 + x / 2000)
    maps = {"noise": 1 + x / 2000, "primary_beam": 1 - y / 400, "beam": [width, width, 0 * x]}
    for name, values in maps.items():
        fits.writeto(home / f"{name}.fits", np.array(values), cube.sky.to_header())
    return {name: home / f"{name}.fits" for name in maps} | {"region": "x=8:70,y=10:"}


def with_targets(hdu, home):
    table = QTable({"x": [20.0, 41.5], "y": [30.0, 60.0], "name": ["é", "=b"]})
    table["seen"] = Time([2000, 2001], format="jyear")
    table["count"] = np.ma.masked_equal([1, 2], 2)
    if len(hdu.data) > 1:
        table["z"] = [40.0, 50.0]
    return {"at": table}


def with_another_run(hdu, home):
    radiosift.find(hdu).write(home / "earlier", products="catalogue")
    return {"at": home / "earlier"}


def with_threshold_in_stokes_v(hdu, home):
    stokes = {"CTYPE4": "STOKES", "CRVAL4": 1, "CDELT4": 3, "CRPIX4": 1}
    header = hdu.header.copy()
    header.update(stokes)
    fits.writeto(home / "field.fits", np.array([hdu.data, -hdu.data]), header, overwrite=True)
    return {"method": "threshold", "stokes": "V", "beam": "20arcsec", "rest_frequency": "1.43GHz"}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "prepare", [with_shapes, with_maps, with_targets, with_another_run, with_threshold_in_stokes_v]
)
def test_the_options_of_the_search_hold(tmp_path, mode, prepare):
    (hdu := mock_hdu(mode)).writeto(path := tmp_path / "field.fits")
    options = prepare(hdu, tmp_path)
    radiosift.find(path, reliability=1, **options).write(tmp_path / "first", products="mask")
    again = radiosift.find(path, reliability=0.6, **options)
    assert len(again.ids)
    products = "catalogue,mask,moments,noise,spectra" + ",residual" * (mode != "line")
    again.write(tmp_path / "found", products=products)
    radiosift.export(tmp_path / "first", tmp_path / "out", products=products, reliability=0.6)
    assert_same_products(tmp_path / "out", tmp_path / "found")


def test_rows_that_were_measured_in_a_mask_keep_its_labels(searched, tmp_path):
    first, out = tmp_path / "masked", tmp_path / "out"
    labels = np.select([searched.result.mask == each for each in (1, 2, 3)], [70, 8, 8])
    measured = radiosift.find(searched.input, mask=labels)
    measured.write(first, products=(products := every_product(measured)))
    radiosift.export(first, out)
    assert_same_products(out, first)
    with pytest.raises(InputError, match="not chosen by their reliability"):
        radiosift.export(first, tmp_path / "other", reliability=0.5)
    write_verdicts(first, measured, {measured.ids.tolist().index(70): "accept"})
    kept = radiosift.export(first, out, products=products, verdict="accept", overwrite=True)
    assert np.array_equal(kept.mask, np.where(labels == 70, 70, 0))


def test_a_row_gains_no_voxels_when_its_neighbour_is_removed(tmp_path):
    result = radiosift.find(mock_hdu("line"))
    first, second, *others = result.sources
    covering = replace(first, window=second.window, mask=second.mask & (second.mask.cumsum(0) < 3))
    search = replace(result.search, sources=[covering, second, *others])
    result = radiosift.Result.of_search(search, result.run)
    before = result.source_mask(2).data
    assert 0 < before.sum() < second.mask.sum()
    result.catalogue.remove_row(0)
    assert np.array_equal(result.source_mask(2).data, before)


def test_accepted_rows_keep_their_ids_in_every_product(searched, tmp_path):
    result, out = searched.result, tmp_path / "out"
    write_verdicts(searched.folder, result, {0: "reject", 1: "accept", 2: "", 4: "accept"})
    # Names are no guide: the verdicts are matched by position.
    verdicts = searched.folder / "verdicts.ecsv"
    names = result.catalogue["name"]
    verdicts.write_text(verdicts.read_text().replace(names[1], names[0]))
    products = every_product(result)
    kept = radiosift.export(searched.folder, out, verdict="accept", products=products)
    catalogue = read_table(out / "catalogue.ecsv")
    assert catalogue["id"].tolist() == [2, 5]
    assert np.array_equal(catalogue["flux"], result.catalogue["flux"][[1, 4]])
    mask = fits.getdata(out / "mask.fits")
    assert set(np.unique(mask)) == {0, 2, 5}
    assert np.array_equal(
        mask[np.isin(result.mask, [2, 5])], result.mask[np.isin(result.mask, [2, 5])]
    )
    assert set(read_table(out / "spectra.ecsv")["id"]) == {2, 5}
    assert "text={5}" in (out / "sources.reg").read_text()
    if result.mode == "line":
        assert {path.name.split("_")[0] for path in (out / "sources").iterdir()} == {"2", "5"}
        assert np.array_equal(kept.spectrum(source=5)["sum"], result.spectrum(source=5)["sum"])
    else:
        assert set(read_table(out / "components.ecsv")["source"]) == {2, 5}
        assert read_table(out / "pybdsf.srl.fits")["Source_id"].tolist() == [1, 4]
    reasons = read_table(out / "candidates.ecsv")["reason"]
    assert np.sum(reasons == "removed") == len(result.ids) - 2
    run = json.loads((out / "run.json").read_bytes())
    assert run["sources"] == 2
    assert run["exported"]["notes"] == [
        f"Rows that have no verdict, and so were left out: {len(result.ids) - 3}."
    ]
    assert radiosift.load(out).ids.tolist() == [2, 5]
    assert radiosift.export(searched.folder, tmp_path / "no", verdict="reject").ids.tolist() == [1]


def test_verdicts_and_a_reliability_both_hold(searched, tmp_path):
    longer = radiosift.export(searched.folder, tmp_path / "longer", reliability=0.5)
    last, usual = len(longer.ids), len(searched.result.ids)
    write_verdicts(searched.folder, longer, dict.fromkeys([0, usual - 1, last - 1], "accept"))
    for reliability, ids in ((0.5, [1, usual, last]), (None, [1, usual, last]), (0.999, [1])):
        options = {"verdict": "accept", "reliability": reliability, "overwrite": True}
        kept = radiosift.export(searched.folder, tmp_path / "out", **options)
        assert kept.ids.tolist() == ids
        assert ("not in the catalogue: 1" in str(kept.run["exported"]["notes"])) == (
            last not in ids
        )


def test_no_accepted_row_gives_an_empty_folder(searched, tmp_path):
    write_verdicts(searched.folder, searched.result, {0: "reject"})
    products = every_product(searched.result)
    radiosift.export(searched.folder, tmp_path / "out", verdict="accept", products=products)
    loaded = radiosift.load(tmp_path / "out")
    assert loaded.catalogue.colnames == searched.result.catalogue.colnames
    assert len(loaded.catalogue) == 0
    assert not loaded.mask.any()


def test_edits_outlast_another_reliability(searched, tmp_path):
    table = searched.result.catalogue.copy()
    table["name"][0], table["depth"] = "NGC 1", np.arange(len(table)) * u.m
    table.remove_row(1)
    table.write(searched.folder / "catalogue.ecsv", overwrite=True)
    radiosift.export(searched.folder, tmp_path / "out", reliability=0.5)
    longer = read_table(tmp_path / "out" / "catalogue.ecsv")
    assert len(longer) > len(table)
    assert longer["id"][:2].tolist() == [1, 3]
    assert longer["name"][0] == "NGC 1"
    assert longer["depth"][1] == 2 * u.m
    assert longer["depth"].mask.tolist() == [row >= len(table) for row in range(len(longer))]


def test_a_catalogue_may_be_edited_down_to_no_rows(searched, tmp_path):
    table = searched.result.catalogue[:0]
    table["note"] = np.array([], "U1")
    table.write(searched.folder / "catalogue.ecsv", overwrite=True)
    assert radiosift.load(searched.folder).catalogue.colnames == table.colnames
    longer = radiosift.export(searched.folder, tmp_path / "out", reliability=0.5)
    assert longer.ids.min() == len(searched.result.ids) + 1


def test_the_command_refuses_what_it_cannot_do_and_harms_nothing(searched, tmp_path, capsys):
    folder, out = searched.folder, tmp_path / "out"
    (tmp_path / "link").symlink_to(folder)
    before, pixels = contents(folder), searched.input.read_bytes()
    for options, cause in (
        (f"{folder} -o {folder} --overwrite", "only reads"),
        (f"{folder} -o {tmp_path / 'link'} --overwrite", "only reads"),
        (f"{folder} -o {searched.input}", "is a file"),
        (f"{tmp_path} -o {out}", "has no run.json"),
        (f"{folder} -o {out} --reliability 95", "a share from 0 to 1"),
        (f"{folder} -o {out} --products masks", "no product called"),
        (f"{folder} -o {out} --products pv,residual", "has no product"),
        (f"{folder} -o {out} --verdict accept", "holds no verdicts.ecsv"),
        (f"{folder} -o {out} --input {folder / 'mask.fits'}", "is not what"),
    ):
        assert main(["export", *options.split()]) == 1
        assert cause in capsys.readouterr().err
        assert not out.exists()
    command = ["export", str(folder), "-o", str(out), "--reliability", "0.999"]
    assert main(command) == 0
    assert f"{len(radiosift.load(out).ids)} sources from" in capsys.readouterr().out
    assert main(command) == 1
    assert main([*command, "--overwrite"]) == 0
    assert (contents(folder), searched.input.read_bytes()) == (before, pixels)
    with pytest.raises(InputError, match="accept or reject"):
        radiosift.export(folder, tmp_path / "other", verdict="maybe")


def test_find_does_not_take_a_changed_export_for_its_own_work(tmp_path):
    mock_hdu("continuum").writeto(path := tmp_path / "field.fits")
    FolderSearch(path, tmp_path / "first", "mask", False, {}).run()
    for name, reliability in (("same", 0.95), ("other", 0.999)):
        radiosift.export(tmp_path / "first", tmp_path / name, reliability=reliability)
        finished = FolderSearch(path, tmp_path / name, "mask", False, {}).is_finished()
        assert finished == (name == "same")
