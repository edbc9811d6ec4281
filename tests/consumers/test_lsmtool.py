"""LSMTool filters WSClean's components with radiosift.bdsf, and reads our sky model."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from observation import FIELD, RMS_JY, SIZE, needs_wsclean, write_measurement_set, wsclean

import radiosift
from radiosift import bdsf

lsmtool = pytest.importorskip("lsmtool")
pytest.importorskip("bdsf")
pytestmark = needs_wsclean

FILTER = """
import json, sys
import bdsf
from lsmtool.filter_skymodel import filter_skymodel
image, components, options = sys.argv[1:]
count = filter_skymodel(image, image, components, None, "apparent.txt", "true.txt", None,
    vertices_file="vertices.npy", output_catalog="list.fits", output_true_rms="rms.fits", ncores=1,
    **json.loads(options))
print(bdsf.process_image.__module__, count)
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Clean without a mask, so that many components are noise or artefacts."""
    observed = write_measurement_set(tmp_path_factory.mktemp("sky") / "sky.ms", FIELD, 1, 3, 0.02)
    return wsclean(observed, "sky", "-niter", 9000, "-auto-threshold", 2.5, "-save-source-list")


def fluxes(path):
    model = lsmtool.load(str(path))
    return dict(zip(model.getColValues("Name"), model.getColValues("I") / RMS_JY, strict=True))


def filtered(prefix, ours, **options):
    """Run LSMTool as it is. A one-line bdsf.py on its path puts radiosift in PyBDSF's place."""
    image, environment = f"{prefix}-image.fits", dict(os.environ)
    corners = [[0, 0], [0, SIZE - 1], [SIZE - 1, SIZE - 1], [SIZE - 1, 0], [0, 0]]
    np.save("vertices.npy", WCS(fits.getheader(image)).celestial.all_pix2world(corners, 0))
    if ours:
        (shim := Path("shim").absolute()).mkdir()
        (shim / "bdsf.py").write_text("from radiosift.bdsf import *\n")
        environment["PYTHONPATH"] = os.pathsep.join([str(shim), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-c", FILTER, image, f"{prefix}-sources.txt", json.dumps(options)]
    run = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    module, count = run.stdout.split()[-2:]
    assert module == ("radiosift.bdsf" if ours else "bdsf")
    assert len(fits.getdata("list.fits")) == int(count)
    return fluxes("true.txt")


def test_filter_skymodel_keeps_the_same_bright_components(prefix):
    given, ours, theirs = (
        fluxes(f"{prefix}-sources.txt"),
        filtered(prefix, True),
        filtered(prefix, False),
    )
    bright = [{name for name, flux in each.items() if flux > 7.5} for each in (ours, theirs)]
    totals = [round(sum(each.values())) for each in (given, ours, theirs)]
    print(
        "Given, ours, PyBDSF's:",
        [len(each) for each in (given, ours, theirs)],
        totals,
        len(bright[1]),
    )
    assert len(bright[1]) > 15
    assert bright[0] == bright[1]
    assert totals[1] == pytest.approx(totals[2], rel=0.05)
    assert len(ours) < 0.8 * len(given)


def test_filter_skymodel_with_no_sources(prefix):
    assert list(filtered(prefix, True, thresh_pix=1e5, thresh_isl=1e4)) == ["s0c0"]


def test_lsmtool_reads_the_sky_model(prefix):
    found = radiosift.find(f"{prefix}-image.fits")
    found.write("found", products="skymodel")
    expected = found.catalogue["flux"].sum().value / RMS_JY
    assert sum(fluxes("found/sources.skymodel").values()) == pytest.approx(expected, rel=1e-4)
    image = bdsf.process_image(f"{prefix}-image.fits")
    for patches, count in ((None, 0), ("single", 1), ("source", image.nsrc), ("gaussian", None)):
        image.write_catalog("model.txt", bbs_patches=patches, clobber=True)
        model = lsmtool.load("model.txt")
        assert model.getColValues("I").sum() / RMS_JY == pytest.approx(expected, rel=1e-4)
        assert (len(model.getPatchNames()) if model.hasPatches else 0) == (
            len(model) if count is None else count
        )
