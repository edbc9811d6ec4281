"""Run interferopy's FindClump, in the Python that RADIOSIFT_INTERFEROPY_PYTHON names.

It needs SExtractor on PATH as `sex`. Only positive clumps are sought: its fidelity rises with
signal-to-noise, so a ranking by that with a handicap for narrow kernels stands for it.
"""

import itertools
import os
import shutil
import subprocess
from functools import cache
from typing import NamedTuple

import numpy as np
from mocks import Case

from radiosift import open_cube
from radiosift.evaluate.matching import depth, match

PYTHON = "RADIOSIFT_INTERFEROPY_PYTHON"
KERNELS_KMS = (110, 165, 235, 330, 450, 620, 850)
LEAST_SNR = 4.0

_SEARCH = """
import sys
from interferopy.cube import Cube

cube = Cube(sys.argv[1])
for kernel in sys.argv[3:]:
    cube.findclumps_1kernel(sys.argv[2], rms_region=0.45, minwidth=int(kernel))
"""


class Setting(NamedTuple):
    """How the clumps are ranked and cropped."""

    handicap: float
    crop_beams: float
    crop_kms: float


SWEEP = tuple(itertools.product((0, 0.1, 0.2, 0.3), (1, 1.5, 2.5), (400, 800, 1200)))


def available() -> bool:
    return PYTHON in os.environ and shutil.which("sex") is not None


@cache
def _clumps(path) -> np.ndarray:
    """Rows of x, y, z, signal-to-noise, and the kernel's and a channel's width in km/s."""
    channel_kms = float(np.median(open_cube(path).spectral.width_kms))
    kernels = sorted({2 * round((kms / channel_kms - 1) / 2) + 1 for kms in KERNELS_KMS})
    folder = path.with_name(f"{path.stem}_findclump")
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        words = [path, folder / "clumps", *map(str, kernels)]
        subprocess.run([os.environ[PYTHON], "-c", _SEARCH, *words], check=True, capture_output=True)
        (folder / "done").touch()
    parts = []
    for kernel in kernels:
        _, peak, x, y, _, _, z, rms, _ = np.loadtxt(folder / f"clumps_kw{kernel}.cat").T
        columns = np.broadcast_arrays(
            x - 1, y - 1, z, peak / rms, kernel * channel_kms, channel_kms
        )
        parts.append(np.column_stack(columns)[peak / rms > LEAST_SNR])
    return np.concatenate(parts)


def depth_of(case: Case, setting: Setting) -> int:
    """Each clump silences weaker ones nearby, as in interferopy's `crop_doubles`."""
    beam = case.truth.meta["beam_pix"]
    clumps = _clumps(case.path)
    clumps = clumps[np.argsort(-clumps[:, 3] - setting.handicap * np.log(clumps[:, 4]))]
    kept = []
    while len(clumps) and len(kept) < 2 * len(case.truth):
        kept.append(clumps[0, :3])
        dx, dy, dz = (clumps[:, :3] - kept[-1]).T
        apart = np.hypot(dx, dy) >= setting.crop_beams * beam
        clumps = clumps[apart | (np.abs(dz) * clumps[:, 5] >= setting.crop_kms)]
    return depth(match(np.array(kept), case.truth) >= 0)


def tune(cases: list[Case]) -> Setting:
    """The deepest setting on all the cubes together."""
    return max(
        itertools.starmap(Setting, SWEEP),
        key=lambda setting: sum(depth_of(case, setting) for case in cases),
    )
