"""`flux_mask`: the sum of the cube's own values in the voxels that bear a source's id."""

import math
from dataclasses import replace

import numpy as np

from radiosift.core.labels import Mask, uncovered
from radiosift.core.quality import Quality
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
    masks = [(each.window, each.mask) for each in sources]
    if not may_share:
        masks = list(zip((each.window for each in sources), uncovered(masks), strict=True))
    return summed_in(masks, sources, noise, workers)


def summed_in(
    masks: list[Mask], sources: list[Source], noise: NoiseModel, workers: Workers
) -> list[Source]:
    """Give each source the plain sum in a mask, which is all or part of its own."""
    jy = np.nan_to_num(noise.grid.cube.jy_per_pixel, nan=1)
    has_stripes = any(len(maps.chunk.stripes.waves) for maps in noise.maps)
    has_beams = noise.grid.cube.channel_beam_area_deg2 is not None

    def summed(number: int) -> Source:
        source, (_, mask) = sources[number], masks[number]
        share = 1 if mask is source.mask else mask.sum() / source.mask.sum()
        differs = has_stripes or has_beams or share < 1 or source.flags & Quality.TOUCHES_BLANK
        # Most sums were plain already, and reading is most of the cost.
        if not differs and noise.baseline(source.window) is None:
            return source
        # The catalogue turns sums into Jy with the beam of the source's own channel.
        total = _jy_in(masks[number], noise, jy) / float(jy[round(source.line.z.value)])
        return replace(source, mask_flux=Estimate(total, source.mask_flux.error * math.sqrt(share)))

    order = noise.file_order(np.reshape([each.line.xyz for each in sources], (-1, 3))).tolist()
    with workers.timing("measure"):
        done = dict(zip(order, workers.map(summed, order), strict=True))
    return [done[number] for number in range(len(sources))]


def _jy_in(given: Mask, noise: NoiseModel, jy_per_pixel: np.ndarray) -> float:
    (window, mask), total = given, 0.0
    for channels in divided(window[0], min(-(-mask.size // _SLAB_VOXELS), len(mask))):
        part = channels, *window[1:]
        if (inside := mask[within(part, window)]).any():
            data = noise.grid.cube.read(part)
            spectrum = data.sum((1, 2), float, where=inside & np.isfinite(data))
            total += float(spectrum @ jy_per_pixel[channels])
    return total
