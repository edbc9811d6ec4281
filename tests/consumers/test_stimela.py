"""stimela runs the recipe that the docs give."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from astropy.io import fits
from observation import FIELD, RMS_JY, SHALLOW, needs_wsclean, write_measurement_set, wsclean

pytest.importorskip("stimela")

PAGE = Path(__file__).parents[2] / "docs" / "pipelines.md"


@needs_wsclean
def test_the_recipe_in_the_docs(tmp_path):
    observed = write_measurement_set(tmp_path / "field.ms", FIELD, 1, 1)
    Path(f"{wsclean(observed, 'first', *SHALLOW)}-image.fits").rename("image.fits")
    (recipe,) = re.findall(r"```yaml\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    Path("recipe.yml").write_text(recipe)
    programs = Path(sys.executable).parent
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    command = [programs / "stimela", "-b", "native", "run", "recipe.yml", "image=image.fits"]
    subprocess.run([*command, "ms=field.ms"], check=True, env=environment | {"HOME": str(tmp_path)})
    assert json.loads(Path("found/run.json").read_text())["products"] == ["clean-mask", "skymodel"]
    model = fits.getdata("deep-model.fits")
    assert not model[fits.getdata("found/clean-mask.fits") == 0].any()
    assert model.sum() / RMS_JY == pytest.approx(sum(each.flux for each in FIELD), rel=0.1)
