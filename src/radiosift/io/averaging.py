"""The channels of a multi-frequency image, averaged into one."""

from dataclasses import dataclass, replace

import numpy as np

from radiosift.core.beam import Beam
from radiosift.core.cube import Cube
from radiosift.core.windows import Window

_CHUNK_VOXELS = 2**22


@dataclass(frozen=True)
class AveragedStore:
    """A weighted mean over whichever channels have data at each pixel."""

    cube: Cube
    weights: np.ndarray

    @property
    def shape(self) -> tuple[int, int, int]:
        return 1, *self.cube.shape[1:]

    def read(self, window: Window) -> np.ndarray:
        _, y, x = window
        total, weight = np.zeros((2, y.stop - y.start, x.stop - x.start))
        used, chunk = np.flatnonzero(self.weights), max(_CHUNK_VOXELS // max(total.size, 1), 1)
        for start in range(used[0], used[-1] + 1, chunk):
            taken = slice(start, min(start + chunk, used[-1] + 1))
            planes = self.cube.read((taken, y, x))
            present = np.isfinite(planes) & (planes != 0)
            total += np.tensordot(self.weights[taken], np.where(present, planes, 0), 1)
            weight += np.tensordot(self.weights[taken], present, 1)
        return (total / np.where(weight > 0, weight, np.nan)).astype(np.float32)[None]


def averaged(cube: Cube, weights: np.ndarray) -> Cube:
    """One channel, at the weighted mean frequency and with the mean beam. Weights sum to one."""
    middle = int(np.rint(weights @ np.arange(len(weights))))
    axis, beam, areas = cube.spectral, cube.beam, cube.channel_beam_area_deg2
    frequency, redshift = (
        None if values is None else np.array([weights @ values])
        for values in (axis.frequency_hz, axis.redshift)
    )
    if beam is not None and areas is not None:
        growth = float(np.sqrt(weights @ np.nan_to_num(areas) / beam.area_deg2))
        beam = Beam(growth * beam.major_deg, growth * beam.minor_deg, beam.pa_deg)
    return replace(
        cube,
        store=AveragedStore(cube, weights),
        spectral=replace(
            axis.cut(slice(middle, middle + 1)), frequency_hz=frequency, redshift=redshift
        ),
        beam=beam,
        channel_beam_area_deg2=None,
        beam_table=None,
    )
