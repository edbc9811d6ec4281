"""Measure every real cube in SoFiA's mask and in our own, and compare each `flux_mask`.

Needs SoFiA 2 on PATH as `sofia`, and RADIOSIFT_DATA.
"""

import gzip
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from astropy import constants
from astropy.table import Table

import radiosift
from radiosift.io.tables.reading import column

PARAMETERS = {
    "scfind.threshold": 4.5,
    "linker.minSizeXY": 2,
    "linker.minSizeZ": 3,
    "linker.radiusXY": 2,
    "output.writeMask": "true",
    "output.writeCatASCII": "false",
    "output.filename": "sofia",
}
# SoFiA copies the axis's unit as the file spells it.
UNITS = {"Hz Jy": "Jy Hz", "Jy km / s": "Jy km/s"}
UNITS |= dict.fromkeys(("Jy m / s", "Jy*M/S"), "Jy m/s")


def run_sofia(cube: Path, folder: Path) -> Table | None:
    """Give its catalogue, or None if it finds nothing."""
    if cube.suffix == ".gz":
        (folder / cube.stem).write_bytes(gzip.decompress(cube.read_bytes()))
        cube = folder / cube.stem
    parameters = PARAMETERS | {"input.data": cube, "output.directory": folder}
    opened = radiosift.open_cube(cube)
    channels, parameters["parameter.physical"] = opened.shape[0], str(bool(opened.beam)).lower()
    parameters["scfind.kernelsZ"] = ",".join(str(n) for n in (0, 3, 7, 15) if n < channels / 2)
    (folder / "run.par").write_text(
        "".join(f"{key} = {each}\n" for key, each in parameters.items())
    )
    subprocess.run(["sofia", str(folder / "run.par")], capture_output=True, check=False)
    catalogue = folder / "sofia_cat.xml"
    return (
        Table.read(catalogue, format="votable", unit_format="fits") if catalogue.exists() else None
    )


def worst(ours: np.ndarray, theirs: np.ndarray) -> str:
    return f"{np.max(np.abs(ours / theirs - 1)):.3%}" if len(ours) else "-"


def plain_sums(result: radiosift.Result) -> np.ndarray:
    return np.array([each.mask_flux.value for each in result.sources])


def as_sofia_gives_them(result: radiosift.Result, spelled: str) -> np.ndarray:
    """SoFiA integrates Jy/beam along the file's own axis. Otherwise it only sums."""
    if (unit := UNITS.get(spelled)) is None:
        return plain_sums(result)
    rows, axis = result.catalogue, result.cube.spectral.wcs.wcs.ctype[0][:4]
    flux, stretch = rows["flux_mask"], 1 + column(rows, "redshift")
    if axis == "FREQ":
        return (flux * rows["frequency"] / constants.c).to_value(unit)
    return (flux / stretch if axis == "VRAD" else flux * stretch).to_value(unit)


def main() -> None:
    print("| Cube | SoFiA's rows | Worst difference | Our rows | Worst difference |")
    print("|---|---|---|---|---|")
    for path in sorted(Path(os.environ["RADIOSIFT_DATA"], "line").iterdir()):
        if "_mask" in path.name:
            continue
        name = path.name.partition(".")[0]
        noise = radiosift.estimate_noise(path)
        with tempfile.TemporaryDirectory() as temporary:
            folder, cells = Path(temporary), [name, "0", "-"]
            if (theirs := run_sofia(path, folder)) is not None:
                result = radiosift.measure_sources(noise, folder / "sofia_mask.fits")
                sums = as_sofia_gives_them(result, str(theirs["f_sum"].unit))
                assert result.ids.tolist() == theirs["id"].tolist()
                cells[1:] = str(len(theirs)), worst(sums, np.asarray(theirs["f_sum"]))
            first = radiosift.measure_sources(noise)
            first.write(folder / "ours", products="mask")
            again = radiosift.measure_sources(noise, folder / "ours/mask.fits")
            cells += str(len(first.ids)), worst(plain_sums(again), plain_sums(first))
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
