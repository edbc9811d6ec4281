"""Write samples of measurements.npz into a new folder, for the inputs in 0.1/.

measured.json holds what this version reads from them. records.json has the fields of each kind of
record that these searches, and some of stranger inputs, store.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from astropy.io import fits

import radiosift

sys.path.append(str(Path(__file__).parents[1]))
from folders import mock_hdu
from test_stored import measured

INPUTS = Path(__file__).resolve().parent / "0.1"


def write_results(source, folder):
    cube = radiosift.open_cube(source)
    folder.mkdir()
    gain = np.linspace(1, 0.8, cube.shape[2], dtype=np.float32) * np.ones((cube.shape[1], 1), "f4")
    fits.writeto(folder / "gain.fits.gz", gain, cube.sky.to_header())
    # No folder of the machine that made them is to be in the samples.
    with tempfile.TemporaryDirectory(prefix="sample-") as home:
        for path in (source, folder / "gain.fits.gz"):
            Path(home, path.name).write_bytes(path.read_bytes())
        options = {"primary_beam": Path(home, "gain.fits.gz"), "reliability": 1, "noise": 4e-3}
        radiosift.find(Path(home, source.name), **options).write(Path(home, "out"), products="mask")
        for name in ("run.json", "measurements.npz"):
            (folder / name).write_bytes(Path(home, "out", name).read_bytes())


def stranger_results(work):
    for flip in (1, -1):
        cube = mock_hdu("line")
        yield radiosift.find(
            (cube.data[::flip] + 0.01 * (flip < 0), cube.header), noise=np.ones(cube.shape[1:])
        )
    radiosift.compress(mock_hdu("line"), work / "stripped.jpx", bits=0.05)
    yield radiosift.find(radiosift.open_cube(work / "stripped.jpx", layers=1))
    image = radiosift.mock("continuum", size=128, channels=3).hdu()
    image.data[:, 60, 60], image.data[:, :, :20] = 1, 0.5
    beam = np.multiply.outer([1, 1, 0], np.full((128, 128), image.header["BMAJ"]))
    fits.writeto(work / "beam.fits", beam, radiosift.open_cube(image).sky.to_header())
    yield radiosift.find(image, beam=work / "beam.fits")


def records_in(path):
    found = {}

    def note(node):
        if str(node.get("type")).startswith("radiosift.") and "fields" in node:
            found[node["type"]] = " ".join(node["fields"])
        return node

    with np.load(path) as archive:
        json.loads(archive["outline"].tobytes(), object_hook=note)
    return found


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with contextlib.chdir(sys.argv[1]), tempfile.TemporaryDirectory() as temporary:
        expected, records, work = {}, {}, Path(temporary)
        for name in ("cube.jph", "image.fits"):
            write_results(INPUTS / name, folder := Path(Path(name).stem))
            expected[name] = measured(folder, INPUTS / name, work / name)
            records |= records_in(folder / "measurements.npz")
        for result in stranger_results(work):
            result.write(work / "out", products="mask", overwrite=True)
            records |= records_in(work / "out/measurements.npz")
        for name, content in (("measured", expected), ("records", dict(sorted(records.items())))):
            Path(f"{name}.json").write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
