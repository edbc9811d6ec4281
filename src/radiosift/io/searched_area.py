"""Where `--region` let a search list sources, in a form that can be stored and drawn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.core.cube import Cube
from radiosift.core.windows import indices
from radiosift.io.region import RegionLike, parse_region, region_parts

_LONGEST_SIDE = 384


@dataclass(frozen=True)
class SearchedArea:
    """Runs of `channels`, and the rectangle `y`, `x`.

    `inside` says which pixels of the rectangle any shapes hold, for every `stride`-th of them.
    """

    channels: tuple[slice, ...]
    y: slice
    x: slice
    inside: np.ndarray
    stride: int

    @classmethod
    def of(cls, given: RegionLike | None, cube: Cube) -> Self | None:
        """Give None if no region was named."""
        if not region_parts(given):
            return None
        region = parse_region(given, cube)
        y, x = indices(region.y), indices(region.x)
        stride = -(-max(len(y), len(x)) // _LONGEST_SIDE)
        xy = np.stack(np.meshgrid(x[::stride], y[::stride]), axis=-1)
        inside = region.in_shapes(xy.reshape(-1, 2)).reshape(xy.shape[:2])
        return cls(region.channels, region.y, region.x, inside, stride)
