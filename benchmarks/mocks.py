"""The benchmark cubes, written once into a work folder."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

from astropy.table import QTable
from plain_gaussians import PlainGaussians

from radiosift.simulate import Mock, preset
from radiosift.simulate.galaxies import read_templates

CLEAN_KINDS = ("ska", "askap", "wsrt")
KINDS = (*CLEAN_KINDS, "artefacts")
ALMA_KINDS = ("alma", "gaussians")
# One spectral window.
ALMA_SHAPE = (240, 512, 512)
# Training draws its seeds from 2**32 upward.
SEEDS = (1, 2, 3)


@dataclass(frozen=True)
class Case:
    kind: str
    path: Path
    truth: QTable


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("work", type=Path, help="folder for cubes and the peers' results")
    options.add_argument("--kinds", nargs="+", default=KINDS)
    options.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    return options


def data_folder() -> Path:
    if "RADIOSIFT_DATA" not in os.environ:
        raise SystemExit("Set RADIOSIFT_DATA to the folder that holds line-templates/.")
    return Path(os.environ["RADIOSIFT_DATA"])


def stored(mock: Mock | PlainGaussians, kind: str, path: Path) -> Case:
    """Write the cube and its truth, unless they are already there."""
    truth = path.with_suffix(".ecsv")
    if not truth.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        mock.write(path, overwrite=True)
        mock.truth.write(truth)
    return Case(kind, path, QTable.read(truth))


def mock_of(kind: str, seed: int, **options) -> Mock | PlainGaussians:
    """HI mocks have 512^3 voxels. Their real galaxies, if any, are those held out of training."""
    if kind == "gaussians":
        return PlainGaussians(seed, count=options.get("galaxies", PlainGaussians.count))
    if kind == "alma":
        return preset(kind, ALMA_SHAPE, seed=seed, **options)
    if kind in ("wsrt", "survey"):
        options["templates"] = read_templates(data_folder() / "line-templates", held_out=True)
    return preset(kind, seed=seed, **options)


def case(work: Path, kind: str, seed: int) -> Case:
    return stored(mock_of(kind, seed), kind, work / f"{kind}_{seed}.fits")
