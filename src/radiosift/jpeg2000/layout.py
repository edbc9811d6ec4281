"""Which packets a tile has, in what order, and the code-blocks in each (ITU-T T.800, annex B)."""

from functools import lru_cache

import numpy as np

from radiosift.jpeg2000.access import unsupported
from radiosift.jpeg2000.markers import Area, Coding, Progression, Style

MOST_PACKETS = 2**23
MOST_CODE_BLOCKS = 2**20

PACKET = np.dtype(
    [("c", "u2"), ("r", "u1"), ("l", "u2"), ("p", "u4"), ("y", "u4"), ("x", "u4")], align=True
)
"""Component, resolution, layer, precinct, and the precinct's corner at full resolution."""

_SORT_KEYS = ("lrcp", "rlcp", "ryxcl", "yxcrl", "cyxrl")


def _cells(low: int, high: int, exponent: int) -> range:
    """The cells, of a grid that starts at zero, that meet an interval."""
    return range(low >> exponent, -(-high >> exponent)) if high > low else range(0)


def _precinct_grid(area: Area, style: Style, resolution: int) -> tuple[range, range]:
    x0, y0, x1, y1 = area.at_level(style.levels - resolution)
    size = style.precincts[resolution]
    return _cells(y0, y1, size >> 4), _cells(x0, x1, size & 15)


@lru_cache(256)
def _precinct_count(area: Area, style: Style) -> int:
    grids = (_precinct_grid(area, style, resolution) for resolution in range(style.levels + 1))
    return sum(len(rows) * len(columns) for rows, columns in grids)


def packet_count(area: Area, coding: Coding, components: int) -> int:
    count = coding.layers * sum(_precinct_count(area, coding.style(c)) for c in range(components))
    if count > MOST_PACKETS:
        raise unsupported(f"more than {MOST_PACKETS:,} packets in a tile")
    return count


def _component_packets(area: Area, style: Style, layers: int) -> np.ndarray:
    if (area.shape[0] * area.shape[1]) >> (style.block_width + style.block_height) > (
        MOST_CODE_BLOCKS
    ):
        raise unsupported(f"more than {MOST_CODE_BLOCKS:,} code-blocks in a channel of a tile")
    parts = []
    for resolution, size in enumerate(style.precincts):
        rows, columns = (np.array(each, int) for each in _precinct_grid(area, style, resolution))
        level = style.levels - resolution
        part = np.zeros((layers, len(rows), len(columns)), PACKET)
        part["r"] = resolution
        part["l"] = np.arange(layers)[:, None, None]
        part["p"] = np.arange(len(rows) * len(columns)).reshape(part.shape[1:])
        part["y"] = np.maximum(rows << (size >> 4) + level, area.y0)[:, None]
        part["x"] = np.maximum(columns << (size & 15) + level, area.x0)
        parts.append(part.ravel())
    return np.concatenate(parts)


def list_packets(area: Area, coding: Coding, components: int) -> tuple[np.ndarray, np.ndarray]:
    """The packets by component, resolution, layer and precinct; and their order in the file."""
    styles = [coding.style(component) for component in range(components)]
    kinds = {style: _component_packets(area, style, coding.layers) for style in set(styles)}
    packets = np.concatenate([kinds[style] for style in styles])
    packets["c"] = np.repeat(np.arange(components), [len(kinds[style]) for style in styles])
    waiting, order = np.ones(len(packets), bool), []
    for step in coding.changes or [Progression(0, 0, coding.layers, 33, components, coding.order)]:
        chosen = np.flatnonzero(
            waiting
            & (packets["l"] < step.layers)
            & (packets["r"] >= step.first_resolution)
            & (packets["r"] < step.resolutions)
            & (packets["c"] >= step.first_component)
            & (packets["c"] < step.components)
        )
        waiting[chosen] = False
        order.append(chosen[np.lexsort([packets[k][chosen] for k in _SORT_KEYS[step.order][::-1]])])
    return packets, np.concatenate(order)


@lru_cache(4096)
def code_block_grids(
    area: Area, style: Style, resolution: int, precinct: int
) -> tuple[tuple[int, int], ...]:
    """The rows and columns of code-blocks in each subband of a precinct that has any."""
    rows, columns = _precinct_grid(area, style, resolution)
    row, column = rows[precinct // len(columns)], columns[precinct % len(columns)]
    halved, size = resolution > 0, style.precincts[resolution]
    level = style.levels - resolution + halved

    def count(low: int, high: int, high_pass: int, cell: int, cell_size: int, block: int) -> int:
        low, high = (-(-(edge - (high_pass << level >> 1)) >> level) for edge in (low, high))
        low, high = max(low, cell << cell_size), min(high, cell + 1 << cell_size)
        return len(_cells(low, high, min(block, cell_size)))

    grids = (
        (
            count(area.y0, area.y1, down, row, (size >> 4) - halved, style.block_height),
            count(area.x0, area.x1, across, column, (size & 15) - halved, style.block_width),
        )
        for across, down in (((1, 0), (0, 1), (1, 1)) if halved else ((0, 0),))
    )
    return tuple(grid for grid in grids if all(grid))
