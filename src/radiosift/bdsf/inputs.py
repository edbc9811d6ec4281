"""Open an image as PyBDSF's options describe it, and choose the part to search."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from astropy import units as u

from radiosift.bdsf.options import Options, logger
from radiosift.core.beam import Beam
from radiosift.core.cube import Cube, Store
from radiosift.core.windows import Window
from radiosift.errors import InputError
from radiosift.io.opening import open_cube
from radiosift.io.wcs.spectral_axis import lone_frequency


@dataclass(frozen=True)
class _BlankedStore:
    """Pixels that are nearer to zero than `limit` are blank."""

    store: Store
    limit: float

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.store.shape

    def read(self, window: Window) -> np.ndarray:
        data = self.store.read(window)
        data[np.abs(data) < self.limit] = np.nan
        return data


def open_image(path: Path, options: Options) -> Cube:
    """The options' beams and frequencies replace the file's."""
    beams = [_beam(each) for each in options.beam_spectrum or ()]
    typical = sorted(beams, key=lambda beam: beam.area_deg2)[len(beams) // 2] if beams else None
    cube = open_cube(path, beam=_beam(options.beam) if options.beam else typical)
    if cube.unit is None and not (cube.header or {}).get("BUNIT"):
        logger.warning("%s gives no unit, so it is taken to be in Jy/beam.", cube.name)
        cube = replace(cube, unit=u.Jy / u.beam)
    channels, is_main = cube.shape[0], path == options.path
    for name in ("beam_spectrum", "frequency_sp") if is_main else ():
        if (values := getattr(options, name)) and len(values) != channels:
            raise InputError(
                f"{name} has {len(values)} values, but {cube.name} has {channels} channels. "
                "Give one for each."
            )
    if len(beams) == channels > 1:
        areas = np.array([beam.area_deg2 for beam in beams])
        cube = replace(cube, channel_beam_area_deg2=areas, beam_table=None)
    hertz = options.frequency_sp or []
    if channels == 1 and (options.frequency or len(hertz) == 1):
        cube = replace(cube, spectral=lone_frequency(options.frequency or hertz[0]))
    elif len(hertz) == channels:
        axis = cube.spectral if cube.spectral.known else lone_frequency(hertz[0])
        cube = replace(cube, spectral=replace(axis, frequency_hz=np.array(hertz), redshift=None))
    return cube


def blanked(cube: Cube, options: Options) -> Cube:
    limit = options.blank_limit
    return replace(cube, store=_BlankedStore(cube.store, limit)) if limit else cube


def trimmed(cube: Cube, options: Options) -> tuple[slice, slice]:
    """Give the rows and columns of `trim_box`, whose upper limits are exclusive."""
    _, rows, columns = cube.shape
    box = np.clip(options.trim_box or [0, columns, 0, rows], 0, [columns, columns, rows, rows])
    left, right, bottom, top = box.astype(int).tolist()
    if left >= right or bottom >= top:
        raise InputError(
            f"trim_box {options.trim_box} holds no part of {cube.name}. "
            "Give (xmin, xmax, ymin, ymax), in pixels."
        )
    return slice(bottom, top), slice(left, right)


def region(cube: Cube, options: Options) -> str:
    """Spell the chosen pixels and channels as `find` takes them."""
    y, x = trimmed(cube, options)
    chosen = [options.collapse_ch0] if options.collapse_mode == "single" else options.collapse_av
    terms = [f"x={x.start}:{x.stop - 1}", f"y={y.start}:{y.stop - 1}"]
    # A detection image may be one plane, whatever the other has.
    if chosen and cube.shape[0] > 1:
        if max(chosen) >= cube.shape[0]:
            raise InputError(f"{cube.name} has no channel {max(chosen):g}. They count from 0.")
        terms += [f"z={channel:.0f}:{channel:.0f}" for channel in chosen]
    return ",".join(terms)


def _beam(degrees: list[float]) -> Beam:
    return Beam(max(degrees[:2]), min(degrees[:2]), degrees[2])
