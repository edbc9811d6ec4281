"""What the search of a cube did to it before looking: stripes, weights and baselines."""

from typing import Any

import numpy as np

from radiosift.core.windows import lengths
from radiosift.line.noise.model import NoiseModel
from radiosift.line.orientation import as_searched
from radiosift.products.report.encoding import listed, pack


def channel_cleaning(noise: NoiseModel) -> dict[str, Any]:
    """For each channel: its rms with its stripes over that without, and its weight."""
    orientation, searched = as_searched(noise)
    count = noise.grid.cube.shape[0]
    power = np.zeros(count)
    for maps in searched.maps:
        chunk = maps.chunk
        core, waves = searched.grid.cube_channels(chunk.core), chunk.stripes.waves
        waves = waves[(waves["channel"] >= core.start) & (waves["channel"] < core.stop)]
        if len(waves):
            cells = waves["cell"]
            area = np.prod(cells[..., 1].max(axis=0) - cells[..., 0].min(axis=0))
            share = np.prod(cells[..., 1] - cells[..., 0], axis=1) / area
            rms = chunk.channels.rms[waves["channel"] - chunk.span.start * searched.grid.binning]
            np.add.at(power, waves["channel"], share * np.abs(waves["amplitude"] / rms) ** 2 / 2)
    excess, _ = searched.disturbance(slice(0, count))
    step = -1 if orientation.flips[0] else 1
    return {
        "stripes": listed(np.where(power > 0, np.sqrt(1 + power), np.nan)[::step], 3),
        "weights": listed(excess[::step].astype(float) ** -2, 2),
    }


def baseline_map(noise: NoiseModel, stride: int) -> dict[str, Any] | None:
    """Mark the squares of `stride` pixels in which a baseline was subtracted, if there are any."""
    orientation, searched = as_searched(noise)
    shape = np.array(noise.grid.cube.shape[1:])
    marked = np.full(-(-shape // stride), np.nan)

    def mark(y: np.ndarray, x: np.ndarray) -> None:
        x, y, _ = orientation.places(np.floor(np.column_stack([x, y, 0 * x]))).astype(int).T
        marked[*(np.clip([y, x], 0, shape[:, None] - 1) // stride)] = 1

    across, down = searched.grid.step
    # A pixel of the grid may cover several squares.
    offsets = np.mgrid[-down / 2 : down / 2 : stride, -across / 2 : across / 2 : stride]
    for maps in searched.maps:
        for *_, baseline in maps.baselines:
            for dy, dx in offsets.reshape(2, -1).T + 0.5:
                mark(baseline.y * down + dy, baseline.x * across + dx)
    for patch in searched.patches.patches:
        _, rows, columns = patch.window
        fitted = np.broadcast_to(patch.terms.any(axis=0), lengths(patch.window)[1:])
        y, x = np.nonzero((fitted | patch.ripple.any())[::stride, ::stride])
        mark(y * stride + rows.start, x * stride + columns.start)
    return None if np.isnan(marked).all() else pack(marked) | {"stride": stride}
