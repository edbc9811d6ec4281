"""Write a small sample of each stored format into a new folder. Needs the `train` extra.

expected.json holds what this version reads from them, which later versions must read too.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import radiosift
from radiosift.review.session import Session
from radiosift.simulate import Mock, Population, Telescope
from radiosift.simulate.continuum import Group, MockImage

sys.path.append(str(Path(__file__).parents[1]))
from radio_galaxies import BLOBS, galaxy
from test_stored import READERS


def write_cubes(work):
    population = Population(count=3, faintest=25, rotation_kms=50)
    mock = Mock(shape=(48, 48, 56), telescope=Telescope(beam_pix=3), population=population, seed=1)
    hdu = mock.hdu()
    hdu.data[:, :3, :5] = np.nan
    hdu.data[:, -2:] = 0
    hdu.data[5, 20, 20] = 10
    hdu.writeto(work / "cube.fits")
    mock.truth.write("cube_truth.ecsv")
    for name in ("cube.jph", "cube.jpx"):
        radiosift.compress(work / "cube.fits", name, error=0.3, labels="cube_truth.ecsv")


def write_image():
    groups = (Group("point", 4, snr=(20, 80)), Group("double", 2, snr=(30, 80), size=(1.5, 3)))
    mock = MockImage(shape=(112, 112), telescope=Telescope(beam_pix=3), groups=groups, seed=1)
    mock.write("image.fits")


def write_results(source, folder, products):
    radiosift.find(source).write(folder, products=products)
    session = Session.open(folder)
    blank = {"verdict": "", "kind": "", "score": 0}
    session.judge(0, {"verdict": "accept", "kind": "compact", "score": 4}, blank)
    session.judge(1, {"verdict": "reject"}, blank)
    session.close()
    for hidden in folder.glob(".*"):
        hidden.unlink()
    record = json.loads((folder / "run.json").read_bytes())
    record["input"]["path"] = f"/moved/{source}"
    (folder / "run.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def write_classifier(work):
    labels = sorted(BLOBS) * 6
    images = [galaxy(kind, angle=number, seed=number) for number, kind in enumerate(labels)]
    np.savez(work / "mocks.npz", images=images, labels=labels)
    radiosift.train_classifier("classifier", work / "mocks.npz", network="conv4", steps=30)
    Path("classifier/loss.png").unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with contextlib.chdir(sys.argv[1]), tempfile.TemporaryDirectory() as temporary:
        write_cubes(Path(temporary))
        write_image()
        write_results("cube.jph", Path("cube_results"), "catalogue,mask,spectra")
        write_results("image.fits", Path("image_results"), "catalogue,mask,shapelets")
        write_classifier(Path(temporary))
        expected = {name: reader(Path()) for name, reader in READERS.items()}
        Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n", encoding="utf-8")
