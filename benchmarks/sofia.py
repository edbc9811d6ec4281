"""Run SoFiA 2, found on PATH as `sofia`, and sweep its settings."""

import hashlib
import itertools
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Table
from mocks import ALMA_KINDS, CLEAN_KINDS, Case

from radiosift import open_cube
from radiosift.evaluate.matching import depth, match, places
from radiosift.simulate import preset


class Setting(NamedTuple):
    threshold: float
    kernels_beams: tuple[float, ...]
    kernels_channels: str
    cleaning: str = "none"


def _ripple(channels: int) -> dict:
    return {
        "rippleFilter.enable": "true",
        "rippleFilter.windowXY": 1,
        "rippleFilter.windowZ": channels,
    }


# Rescale after each smoothing, drop stripes by their size, and link across flagged channels.
_STRIPES = {"scaleNoise.scfind": "true", "linker.maxSizeXY": 40, "linker.radiusZ": 7}
CLEANING = {
    "none": {},
    "small islands": {"linker.minSizeXY": 1},
    "wide linking": {"linker.radiusZ": 7, "linker.radiusXY": 2},
    "flags, ripple 101": {"flag.auto": "true", **_ripple(101)},
    "rescaling, ripple 101": {**_STRIPES, **_ripple(101)},
    "rescaling, ripple 201": {**_STRIPES, **_ripple(201)},
}
# The three spatial and five spectral kernels that SoFiA's users commonly choose.
USUAL = Setting(4.2, (0, 1, 2), "0,3,7,15,31")
FEWER_KERNELS = Setting(4.2, (0, 1), "3,7,15,31,63")
SWEEP = (
    USUAL,
    USUAL._replace(threshold=3.8),
    USUAL._replace(threshold=4.6),
    Setting(4.2, (0, 0.7, 1.4), "0,5,11,21,41"),
    FEWER_KERNELS,
    Setting(3.9, (0, 1), "7,15,31"),
    Setting(4.2, (0, 0.7, 1.4), "5,11,21,41", "wide linking"),
)
ARTEFACT_SWEEP = (
    USUAL._replace(cleaning="flags, ripple 101"),
    *(FEWER_KERNELS._replace(cleaning=name) for name in CLEANING if name.startswith("rescaling")),
    Setting(4.6, (0, 1), "3,7,15,31", "rescaling, ripple 101"),
)
# Spectral kernels for lines of 100 to 800 km/s, in channels of 23 and of 12 km/s.
ALMA_SWEEPS = {
    kind: (
        Setting(3.7, (0, 0.5), kernels),
        Setting(3.7, (0, 1), kernels),
        Setting(3.4, (0, 0.5), kernels),
        Setting(3.7, (0, 0.5), kernels, "small islands"),
        Setting(4.1, (0, 0.5), kernels, "small islands"),
        Setting(4.1, (0,), kernels, "small islands"),
    )
    for kind, kernels in zip(ALMA_KINDS, ("5,9,15,25,41", "9,17,29,49,81"), strict=True)
}
# Applied to each catalogue afterwards: the least reliability, and the column to rank by.
CUTS = tuple(itertools.product((0.05, 0.3, 0.5, 0.7, 0.8, 0.9, 0.97), ("snr", "rel")))


def available() -> bool:
    return shutil.which("sofia") is not None


def version() -> str:
    banner = subprocess.run(["sofia"], capture_output=True, text=True, check=False)
    words = (banner.stdout + banner.stderr).split()
    return next((word for word in words if word[:2] == "2."), "of unknown version")


def command(case: Case, setting: Setting, extra: dict | None = None) -> tuple[list[str], Path]:
    """The command line for one setting, and the catalogue that it writes."""
    threshold, beams, channels, cleaning = setting
    parameters = {
        "input.data": case.path,
        "scaleNoise.enable": "true",
        "scaleNoise.mode": "spectral",
        "scfind.threshold": threshold,
        "scfind.kernelsXY": ",".join(f"{n * case.truth.meta['beam_pix']:.3g}" for n in beams),
        "scfind.kernelsZ": channels,
        "linker.minSizeXY": max(2, round(0.8 * case.truth.meta["beam_pix"])),
        "linker.minSizeZ": 3,
        "reliability.enable": "true",
        "reliability.scaleKernel": 0.3,
        "reliability.minSNR": 1.5,
        "reliability.threshold": CUTS[0][0],
        "reliability.plot": "false",
        "parameter.physical": "true",
        "output.writeCatASCII": "false",
    }
    parameters |= CLEANING[cleaning] | (extra or {})
    name = f"{case.path.stem}_{hashlib.sha256(repr(parameters).encode()).hexdigest()[:8]}"
    parameters["output.filename"] = name
    file = case.path.with_name(f"{name}.par")
    file.write_text("".join(f"{key} = {value}\n" for key, value in parameters.items()))
    return ["sofia", str(file)], case.path.with_name(f"{name}_cat.xml")


@cache
def _read(output: Path) -> Table:
    return Table.read(output, format="votable", unit_format="fits")


def catalogue(case: Case, setting: Setting, extra: dict | None = None) -> Table:
    """SoFiA's rows for one setting. A finished run is not repeated."""
    line, output = command(case, setting, extra)
    if not output.exists():
        subprocess.run(line, check=True, capture_output=True)
    table = _read(output)
    table["snr"] = np.asarray(table["f_sum"] / table["err_f_sum"])
    # SoFiA now and then gives a tiny row an rms of almost zero.
    return table[table["snr"] < 1e6]


def ranked(table: Table, cut: tuple[float, str]) -> Table:
    least, key = cut
    kept = table[table["rel"] >= least]
    return kept[np.lexsort((-kept["snr"], -kept[key]))]


def depth_of(case: Case, setting: Setting, cut: tuple[float, str]) -> int:
    return _depth(ranked(catalogue(case, setting), cut), case)


def _depth(rows: Table, case: Case) -> int:
    return depth(match(places(rows), case.truth) >= 0)


def tune(cases: list[Case]) -> tuple[Setting, tuple[float, str]]:
    """The deepest setting and cut: sweep the first cube, then try the best on them all."""
    kind = cases[0].kind
    sweep = SWEEP if kind in CLEAN_KINDS else ALMA_SWEEPS.get(kind, ARTEFACT_SWEEP)
    swept = sorted(sweep, key=lambda each: -max(depth_of(cases[0], each, cut) for cut in CUTS))
    finalists = dict.fromkeys([*swept[:2], *[FEWER_KERNELS] * (FEWER_KERNELS in sweep)])
    return max(
        itertools.product(finalists, CUTS),
        key=lambda choice: sum(depth_of(case, *choice) for case in cases),
    )


def depths_told_the_continuum(cases: list[Case], seeds: list[int]) -> list[int]:
    """With every continuum source flagged at its true position, which radiosift is not given."""
    tables = []
    for case, seed in zip(cases, seeds, strict=True):
        x, y = preset(case.kind, seed=seed).continuum_xy.T
        listed = case.path.with_suffix(".continuum.txt")
        np.savetxt(listed, np.transpose(open_cube(case.path).sky.wcs_pix2world(x, y, 0)))
        flags = {"flag.catalog": listed, "flag.radius": 3}
        tables.append(catalogue(case, FEWER_KERNELS, _STRIPES | flags))
    return max(
        (
            [_depth(ranked(table, cut), case) for table, case in zip(tables, cases, strict=True)]
            for cut in CUTS
        ),
        key=sum,
    )
