"""Small inputs with sources on both sides of the usual cut, and comparisons of results folders."""

import json
import re
from dataclasses import replace
from functools import cache

import radiosift
from radiosift.io.tables.verdict_places import place_verdict
from radiosift.io.tables.verdicts import HEADER
from radiosift.products.choices import WRITERS, products_for
from radiosift.simulate import Telescope, preset
from radiosift.simulate.continuum import Group, MockImage


@cache
def mock_hdu(mode):
    if mode == "line":
        return preset("artefacts", (96, 80, 88), galaxies=14, seed=3).hdu()
    groups = (
        Group("point", 70, snr=(3, 7)),
        Group("point", 6, snr=(20, 80)),
        Group("double", 3, snr=(30, 80), size=(1.5, 3)),
    )
    telescope = Telescope(beam_pix=3)
    return MockImage(shape=(160, 176), telescope=telescope, groups=groups, seed=1).hdu()


def every_product(result):
    def is_possible(name):
        try:
            return bool(products_for([name], result.mode, result.cube))
        except radiosift.InputError:
            return False

    return list(filter(is_possible, WRITERS[result.mode]))


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def assert_same_products(folder, expected):
    """They are equal byte for byte, but for when and how quickly they were made."""
    found, wanted = contents(folder), contents(expected)
    assert found.keys() == wanted.keys()
    assert len(found) > 2
    for files in (found, wanted):
        del files["measurements.npz"]
        run = json.loads(files["run.json"])
        run["settings"].pop("threads")
        kept = ("settings", "search", "sources", "expected_false", "rejected", "notes", "files")
        files["run.json"] = {key: run[key] for key in kept}
        if "sofia_cat.xml" in files:
            files["sofia_cat.xml"] = re.sub(rb'name="Time"[^>]*', b"", files["sofia_cat.xml"])
        if "report.html" in files:
            files["report.html"] = re.sub(rb'"record":"(\\.|[^"\\])*"', b"", files["report.html"])
    different = [name for name in wanted if found[name] != wanted[name]]
    assert not different, different


def write_verdicts(folder, result, by_row):
    """Write what the review page would for these rows of a result."""
    verdicts = (
        replace(place_verdict(result.catalogue, row, result.cube), verdict=verdict)
        for row, verdict in by_row.items()
    )
    lines = (each.line(folder.resolve()) for each in verdicts)
    (folder / "verdicts.ecsv").write_text(HEADER + "".join(lines), encoding="utf-8")
