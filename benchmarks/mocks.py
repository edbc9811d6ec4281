"""The benchmark cubes, written once into a work folder."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

from astropy.table import QTable

from radiosift.simulate import Mock, preset
from radiosift.simulate.galaxies import read_templates

CLEAN_KINDS = ("ska", "askap", "wsrt")
KINDS = (*CLEAN_KINDS, "artefacts")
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


def stored(mock: Mock, kind: str, path: Path) -> Case:
    """Write the cube and its truth, unless they are already there."""
    truth = path.with_suffix(".ecsv")
    if not truth.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        mock.write(path, overwrite=True)
        mock.truth.write(truth)
    return Case(kind, path, QTable.read(truth))


def case(work: Path, kind: str, seed: int) -> Case:
    """A 512^3 cube. Its real galaxies, if any, are those held out of training."""
    templates = ()
    if kind in ("wsrt", "survey"):
        templates = read_templates(data_folder() / "line-templates", held_out=True)
    return stored(preset(kind, seed=seed, templates=templates), kind, work / f"{kind}_{seed}.fits")
