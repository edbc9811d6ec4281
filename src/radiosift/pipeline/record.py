"""The record of a run, as run.json holds it."""

import os
import platform
import sys
from pathlib import Path
from typing import Any

import numpy as np

from radiosift.beam import Beam
from radiosift.models.card import ModelCard
from radiosift.noise.dither import DitheredGrid
from radiosift.noise.model import NoiseModel
from radiosift.pipeline.workers import Workers
from radiosift.products.catalogue import explain_masking
from radiosift.version import __version__

FORMAT_VERSION = 1

_LIBRARIES = ("numpy", "scipy", "astropy", "onnxruntime")


def run_record(
    source: object,
    noise: NoiseModel,
    card: ModelCard,
    settings: dict[str, Any],
    options: dict[str, Any],
    probability: np.ndarray,
    workers: Workers,
) -> dict[str, Any]:
    """`settings` are kept as they are; `options` as text, and only where they were given."""
    grid, cube = noise.grid, noise.grid.cube
    rms = noise.channel_rms()
    busy = workers.busy | {kind: round(seconds, 3) for kind, seconds in cube.seconds.items()}
    to_sky = cube.pixel_matrix * grid.step
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"radiosift": __version__, "python": platform.python_version()}
        | {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules},
        "model": {"name": card.name, "sha256": card.sha256},
        "settings": settings
        | {name: str(value) for name, value in options.items() if value is not None},
        "input": {
            "path": str(Path(source).resolve()) if isinstance(source, str | os.PathLike) else None,
            "shape": list(cube.shape),
            "unit": None if cube.unit is None else str(cube.unit),
            "beam": None if cube.beam is None else str(cube.beam),
            "rest_frequency_hz": cube.spectral.rest_frequency_hz,
        },
        "repairs": list(cube.repairs),
        "notes": [repair for repair in cube.repairs if "conflict" in repair]
        + explain_masking(cube)
        + _cautions(noise, card),
        "search": {
            "beam": str(Beam.from_matrix(to_sky @ grid.beam @ to_sky.T)) if cube.has_sky else None,
            "discard": grid.level,
            "pixels_per_grid_pixel": grid.step.tolist(),
            "channels_per_grid_channel": grid.binning,
            "rms": float(np.nanmedian(rms)) if np.isfinite(rms).any() else None,
            "blank_channels": int(np.isnan(rms).sum()),
            "striped_channels": len(
                {int(c) for maps in noise.maps for c in maps.band.stripes.waves["channel"]}
            ),
            "grid_pixels_with_baseline": noise.baseline_pixels,
        },
        "sources": len(probability),
        "expected_false": round(float(np.nansum(1 - probability)), 2),
        "seconds": workers.seconds,
        "thread_seconds": busy,
        "bottleneck": max(busy, key=lambda kind: busy[kind], default="reading"),
    }


def _cautions(noise: NoiseModel, card: ModelCard) -> list[str]:
    if not noise.maps:
        return [
            "Nothing was searched: the cube is blank or has no noise to measure sources against."
        ]
    grid = noise.grid
    found = {
        "beam_pix": float(np.linalg.det(grid.beam) ** 0.25),
        "channel_kms": float(np.median(grid.cube.spectral.width_kms)),
    }
    stripped = "Compression removed most of the noise. Faint galaxies are lost, and fluxes are low."
    return [stripped] * isinstance(grid, DitheredGrid) + [
        f"{name} is {found[name]:.3g}, outside the {low:g} to {high:g} of model {card.name}: "
        "check the faint rows."
        for name, (low, high) in card.valid_range.items()
        if not low <= found[name] <= high
    ]
