"""The record of a run, as run.json holds it."""

import os
import platform
import sys
from pathlib import Path
from typing import Any

import numpy as np

from radiosift.beam import Beam
from radiosift.cube import Cube
from radiosift.grid import Grid
from radiosift.io.notes import Doubt
from radiosift.io.results import RUN_FORMAT
from radiosift.models.runtime import Model
from radiosift.pipeline.request import Request
from radiosift.pipeline.workers import Workers
from radiosift.version import __version__

_LIBRARIES = ("numpy", "scipy", "astropy", "onnxruntime", "openvino", "torch", "distributed")


def run_record(
    request: Request,
    cube: Cube,
    model: Model | None,
    workers: Workers,
    probability: np.ndarray,
    search: dict[str, Any],
    notes: list[str],
) -> dict[str, Any]:
    """`search` and `notes` are whatever the kind of search has to say."""
    source, saved = request.source, workers.saved
    busy = workers.busy | {kind: round(seconds, 3) for kind, seconds in cube.seconds.items()}
    if saved and saved.changed:
        changed = " and ".join(saved.changed)
        notes = [*notes, f"An unfinished run was not continued, because {changed} changed."]
    return {
        "format_version": RUN_FORMAT,
        "versions": {"radiosift": __version__, "python": platform.python_version()}
        | {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules},
        "mode": request.mode_for(cube),
        "model": model and {"name": model.card.name, "sha256": model.card.sha256},
        "settings": request.settings() | {"threads": workers.count},
        "execution": {
            "devices": list(map(str, model.devices)) if model else [],
            "cluster": workers.cluster is not None,
            "resumed_tasks": workers.resumed,
            "fingerprint": saved and saved.fingerprint,
        },
        "input": {
            "path": str(Path(source).resolve()) if isinstance(source, str | os.PathLike) else None,
            "shape": list(cube.shape),
            "unit": None if cube.unit is None else str(cube.unit),
            "beam": None if cube.beam is None else str(cube.beam),
            "rest_frequency_hz": cube.spectral.rest_frequency_hz,
        },
        "repairs": list(cube.repairs),
        "notes": [str(each) for each in cube.repairs if isinstance(each, Doubt)] + notes,
        "search": search,
        "sources": len(probability),
        "expected_false": round(float(np.nansum(1 - probability)), 2),
        "seconds": workers.seconds,
        "thread_seconds": busy,
        "bottleneck": max(busy, key=lambda kind: busy[kind], default="reading"),
    }


def searched_beam(grid: Grid) -> str | None:
    """The beam that the search assumed, which is an estimate if the file has none."""
    to_sky = grid.cube.pixel_matrix * grid.step
    return str(Beam.from_matrix(to_sky @ grid.beam @ to_sky.T)) if grid.cube.has_sky else None
