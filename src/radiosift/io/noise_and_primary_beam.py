"""What the user says of a cube's noise and primary beam."""

import os
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self, TypeAlias, cast

import numpy as np
from astropy import units as u

from radiosift.core.cube import Cube
from radiosift.core.windows import Window
from radiosift.errors import InputError
from radiosift.io.inputs import paths_among
from radiosift.io.opening import CubeLike
from radiosift.io.overlay import DividedStore, Overlay

Noise: TypeAlias = CubeLike | float | u.Quantity


@dataclass(frozen=True)
class NoiseAndPrimaryBeam:
    """The search runs on data with even noise, and fluxes are measured on corrected data.

    Attributes
    ----------
    pattern : Overlay or None
        A noise map or cube. Only its shape matters: its level is measured again.
    rms : float or None
        A noise level, in the cube's unit, that replaces the measured one.
    """

    pattern: Overlay | None = None
    rms: float | None = None
    primary_beam: Overlay | None = None

    @classmethod
    def read(cls, cube: Cube, noise: Noise | None, primary_beam: CubeLike | None) -> Self:
        beam = None if primary_beam is None else Overlay(primary_beam, cube)
        if noise is None:
            return cls(primary_beam=beam)
        plain = isinstance(noise, str | os.PathLike | Real) or getattr(noise, "ndim", None) == 0
        if plain and not paths_among([noise]):
            return cls(rms=_level(noise, cube), primary_beam=beam)
        return cls(pattern=Overlay(cast(CubeLike, noise), cube), primary_beam=beam)

    def searched(self, cube: Cube) -> Cube:
        return _divided(cube, self.pattern)

    def measured(self, cube: Cube) -> Cube:
        return _divided(cube, self.primary_beam)

    def scale(self, window: Window) -> np.ndarray | float:
        """What turns searched values into measured ones."""
        if self.pattern is None and self.primary_beam is None:
            return 1.0
        noise, gain = (
            1.0 if each is None else each.read(window) for each in (self.pattern, self.primary_beam)
        )
        return noise / gain


def _divided(cube: Cube, divisor: Overlay | None) -> Cube:
    return cube if divisor is None else replace(cube, store=DividedStore(cube, divisor))


def _level(noise: Noise, cube: Cube) -> float:
    try:
        level = u.Quantity(noise)
        if level.unit.is_equivalent(u.Jy):
            level /= u.beam
        value = float(level.to_value(cube.unit) if level.unit != u.one else level)
    except (TypeError, ValueError):
        value = np.nan
    if not 0 < value < np.inf:
        raise InputError(f"--noise {noise} is neither a FITS file nor a level such as 1.5mJy/beam.")
    return value
