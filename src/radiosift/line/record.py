"""What the record of a run says of a line search."""

from typing import Any

import numpy as np

from radiosift.line.noise.dither import DitheredGrid
from radiosift.line.noise.model import NoiseModel
from radiosift.models.card import ModelCard


def describe_search(noise: NoiseModel, card: ModelCard | None) -> tuple[dict[str, Any], list[str]]:
    """The "search" part of the record, and notes for the user."""
    grid, rms = noise.grid, noise.channel_rms()
    details = grid.describe() | {
        "channels_per_grid_channel": grid.binning,
        "rms": float(np.nanmedian(rms)) if np.isfinite(rms).any() else None,
        "blank_channels": int(np.isnan(rms).sum()),
        "striped_channels": len(
            {int(c) for maps in noise.maps for c in maps.chunk.stripes.waves["channel"]}
        ),
        "grid_pixels_with_baseline": noise.baseline_pixels,
    }
    return details, _cautions(noise, card)


def _cautions(noise: NoiseModel, card: ModelCard | None) -> list[str]:
    if not noise.maps:
        return ["The cube is blank or has no noise, so only what stands out of it can be listed."]
    if card is None:
        return []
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
