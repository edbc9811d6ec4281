"""`flux_mask`: the sum of the cube's own values in the voxels that bear a source's id."""

import math
from dataclasses import replace

import numpy as np

from radiosift.core.cube import Cube
from radiosift.core.labels import uncovered
from radiosift.core.windows import divided, within
from radiosift.execution.workers import Workers
from radiosift.line.noise.model import NoiseModel
from radiosift.line.source import Estimate, Source

_SLAB_VOXELS = 2**20


def with_plain_sums(
    sources: list[Source], noise: NoiseModel, workers: Workers, may_share: bool = False
) -> list[Source]:
    """Nothing is subtracted or interpolated, so any program gets the same sum in the same mask.

    Unless the sources `may_share` voxels, those count only for the first, as in mask.fits.
    """
    boxes = [(each.window, each.mask) for each in sources]
    masks = [each.mask for each in sources] if may_share else list(uncovered(boxes))
    order = noise.file_order(np.reshape([each.line.xyz for each in sources], (-1, 3))).tolist()
    cube = noise.grid.cube
    jy = np.nan_to_num(cube.jy_per_pixel, nan=1)
    with workers.timing("measure"):
        summed = workers.map(lambda n: _summed(sources[n], masks[n], cube, jy), order)
        done = dict(zip(order, summed, strict=True))
    return [done[number] for number in range(len(sources))]


def _summed(source: Source, mask: np.ndarray, cube: Cube, jy: np.ndarray) -> Source:
    window, total = source.window, 0.0
    for channels in divided(window[0], min(-(-mask.size // _SLAB_VOXELS), len(mask))):
        part = channels, *window[1:]
        if (inside := mask[within(part, window)]).any():
            data = cube.read(part)
            total += data.sum((1, 2), float, where=inside & np.isfinite(data)) @ jy[channels]
    # The catalogue turns sums into Jy with the beam of the source's own channel.
    total /= jy[round(source.line.z.value)]
    return replace(source, mask_flux=Estimate(float(total), error_in(mask, source)))


def error_in(mask: np.ndarray, source: Source) -> float:
    """Give the error of the sum in a `mask` that is part of the source's own."""
    share = 1 if mask is source.mask else np.count_nonzero(mask) / np.count_nonzero(source.mask)
    return source.mask_flux.error * math.sqrt(share)
