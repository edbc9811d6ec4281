"""Search every cube in order of rising frequency.

Binning and filtering start from the first channel, so a faint source would otherwise be measured a
little differently in a file whose axis runs the other way.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from radiosift.core.cube import Cube
from radiosift.core.windows import Window
from radiosift.io.noise_and_primary_beam import NoiseAndPrimaryBeam
from radiosift.io.region import Region
from radiosift.line.noise.model import NoiseModel
from radiosift.line.source import Source


@dataclass(frozen=True)
class Orientation:
    """Between `cube` and the cube that is searched. Does nothing if they are the same."""

    cube: Cube

    @property
    def active(self) -> bool:
        return self.cube.spectral.recedes

    def searched(self) -> Cube:
        cube, axis = self.cube, self.cube.spectral
        if not self.active:
            return cube
        frequency, redshift, areas = (
            None if values is None else values[::-1]
            for values in (axis.frequency_hz, axis.redshift, cube.channel_beam_area_deg2)
        )
        return replace(
            cube,
            store=_ReversedStore(self),
            spectral=replace(axis, frequency_hz=frequency, redshift=redshift),
            channel_beam_area_deg2=areas,
        )

    def channels(self, part: slice) -> slice:
        count = self.cube.shape[0]
        return slice(count - part.stop, count - part.start) if self.active else part

    def window(self, window: Window) -> Window:
        return self.channels(window[0]), window[1], window[2]

    def places(self, xyz: np.ndarray) -> np.ndarray:
        """Rows that begin with x, y and z."""
        places = xyz.copy()
        if self.active:
            places[..., 2] = self.cube.shape[0] - 1 - places[..., 2]
        return places

    def region(self, region: Region) -> Region:
        return replace(
            region,
            channels=tuple(sorted(map(self.channels, region.channels), key=lambda run: run.start)),
        )

    def source(self, source: Source) -> Source:
        if not self.active:
            return source
        line, angle = source.line, source.line.kinematic_angle
        line = replace(
            line,
            z=line.z._replace(value=self.places(line.xyz)[2]),
            kinematic_angle=angle._replace(value=angle.value + np.pi),
        )
        return replace(source, line=line, window=self.window(source.window), mask=source.mask[::-1])

    def noise(self, noise: NoiseModel, primary_beam: str | os.PathLike[str] | None) -> NoiseModel:
        """The model over the file's cube, divided by any primary beam, as products show it."""
        if not self.active:
            return noise
        measured = NoiseAndPrimaryBeam.read(self.cube, None, primary_beam).measured(self.cube)
        return _ReversedNoise(
            replace(noise.grid, cube=measured),
            noise.maps,
            noise.searched,
            noise.noise_inputs,
            self,
            noise,
        )


class _ReversedStore:
    """Keeps the levels and layers of a cube that has them."""

    def __init__(self, orientation: Orientation) -> None:
        self._orientation, self._cube = orientation, orientation.cube
        self.shape = self._cube.shape
        self.levels, self.layers = self._cube.levels, self._cube.layers
        self.seconds = self._cube.wavelets.seconds if self._cube.wavelets else {}

    def read(self, window: Window) -> np.ndarray:
        return self.read_level(window, 0, None)

    def read_level(self, window: Window, level: int, layers: int | None) -> np.ndarray:
        return self._cube.read(self._orientation.window(window), level, layers)[::-1].copy()

    def preload(self, windows: Iterable[Window], mapper: Callable[..., Iterable]) -> None:
        self._cube.preload(map(self._orientation.window, windows), mapper)

    def limit_memory(self, most_bytes: int) -> int:
        return self._cube.limit_memory(most_bytes)

    def verify(self) -> bool:
        return bool(self._cube.wavelets and self._cube.wavelets.verify())


@dataclass(frozen=True)
class _ReversedNoise(NoiseModel):
    """What products ask of the noise model, in the file's own order of channels."""

    orientation: Orientation
    inner: NoiseModel

    def channel_rms(self) -> np.ndarray:
        return self.inner.channel_rms()[::-1]

    def rms(self, window: Window) -> np.ndarray:
        return self.inner.rms(self.orientation.window(window))[::-1]

    def line_data(self, window: Window) -> np.ndarray:
        return self.inner.line_data(self.orientation.window(window))[::-1]

    def baseline(self, window: Window) -> np.ndarray | None:
        baseline = self.inner.baseline(self.orientation.window(window))
        return None if baseline is None else baseline[::-1]

    def correlation(self, z: float) -> float:
        return self.inner.correlation(self.orientation.cube.shape[0] - 1 - z)
