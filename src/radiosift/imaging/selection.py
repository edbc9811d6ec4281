"""Which visibilities go into which plane of the output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from radiosift.core.spectral_axis import C_KMS, WIDEST_LINE_CHANNEL_KMS
from radiosift.errors import InputError
from radiosift.imaging.visibilities import C_MS, Band, Chunk, Observation

_ALIGNMENT_CHANNELS = 0.1


class SelectedVisibilities(NamedTuple):
    """Unflagged visibilities. `uvw` is in wavelengths, with shape (3, n)."""

    uvw: np.ndarray
    values: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Selection:
    """One field, and the planes that its channels go to.

    Attributes
    ----------
    planes : dict
        For each band, the plane of each channel; -1 for those left out.
    first_hz, step_hz : float
        The output's frequency axis.
    """

    observation: Observation
    field: int
    bands: dict[int, Band]
    planes: dict[int, np.ndarray]
    first_hz: float
    step_hz: float

    @classmethod
    def choose(
        cls,
        observation: Observation,
        field: str | int | None,
        band: int | None,
        channels: str | slice | None,
        mode: str | None,
    ) -> Self:
        number = _field_number(observation.fields, field)
        bands = observation.bands(number)
        if band is not None and band not in bands:
            raise InputError(f"it has no band {band}. Give --band from {_listed(bands)}.")
        bands = bands if band is None else {band: bands[band]}
        wanted = _channel_range(channels)
        chosen = np.concatenate([each.frequency_hz[wanted] for each in bands.values()])
        if not len(chosen):
            most = max(len(each.frequency_hz) for each in bands.values())
            raise InputError(f"--channels {channels} selects none of its channels, 0:{most - 1}.")
        if not np.all(np.isfinite(chosen) & (chosen > 0)):
            raise InputError("its frequencies are not all positive. Export it again.")
        widths = np.array([each.width_hz for each in bands.values()])
        is_narrow = widths.min() / chosen.mean() * C_KMS <= WIDEST_LINE_CHANNEL_KMS
        step = None
        if mode == "line" or (mode is None and is_narrow and np.ptp(chosen) > 0):
            step = _common_step(list(bands.values()), chosen)
            if step is None:
                raise InputError(
                    "its channels do not lie on one even grid. Add --mode continuum, or for a "
                    f"cube give --band from {_listed(bands)}."
                )
        planes = {key: np.full(len(each.frequency_hz), -1) for key, each in bands.items()}
        for key, each in bands.items():
            offsets = each.frequency_hz[wanted] - chosen.min()
            planes[key][wanted] = np.rint(offsets / step) if step else 0
        first = chosen.min() if step else chosen.mean()
        return cls(observation, number, bands, planes, first, step or np.ptp(chosen) + widths.max())

    @property
    def count(self) -> int:
        return 1 + max(int(each.max()) for each in self.planes.values())

    def chunks(self, planes: range) -> Iterator[tuple[Chunk, np.ndarray, np.ndarray]]:
        """The visibilities of some planes, with each channel's plane and wavelengths per metre."""
        for key, plane_of in self.planes.items():
            wanted = np.flatnonzero((plane_of >= planes.start) & (plane_of < planes.stop))
            if len(wanted):
                channels = slice(int(wanted[0]), int(wanted[-1]) + 1)
                per_m = self.bands[key].frequency_hz[channels] / C_MS
                for chunk in self.observation.chunks(self.field, key, channels):
                    yield chunk, plane_of[channels], per_m

    def samples(self, planes: range) -> Iterator[tuple[int, SelectedVisibilities]]:
        """The unflagged visibilities of some planes, a bounded number at a time."""
        for chunk, plane_of, per_m in self.chunks(planes):
            for plane in planes:
                members = np.flatnonzero(plane_of == plane)
                row, member = np.nonzero(chunk.weights[:, members])
                if len(row):
                    place = row, members[member]
                    uvw = chunk.uvw_m[row].T * per_m[place[1]]
                    yield (
                        plane,
                        SelectedVisibilities(uvw, chunk.values[place], chunk.weights[place]),
                    )


def _field_number(fields: dict[int, str], field: str | int | None) -> int:
    if not fields:
        raise InputError("it has no rows.")
    found = [number for number, name in fields.items() if field in (None, name)]
    found = found or [number for number in fields if str(number) == str(field)]
    if len(found) != 1:
        known = ", ".join(f"{number} ({name})" for number, name in list(fields.items())[:20])
        raise InputError(f"one field is imaged at a time. Give --field from {known}.")
    return found[0]


def _channel_range(text: str | slice | None) -> slice:
    if isinstance(text, slice):
        start, stop = text.start or 0, text.stop
        if text.step not in (None, 1) or min(start, stop or 0) < 0:
            raise InputError("`channels` takes a slice with no step and no negative ends.")
        return slice(start, stop)
    if not (ends := re.fullmatch(r"(\d*):(\d*)", (text or ":").strip())):
        raise InputError(f"--channels must be a range such as 100:199, not {text!r}.")
    return slice(int(ends[1] or 0), int(ends[2]) + 1 if ends[2] else None)


def _common_step(bands: list[Band], frequency_hz: np.ndarray) -> float | None:
    """The spacing of one grid that holds all the channels and is at least half full."""
    steps = [
        np.ptp(band.frequency_hz) / (len(band.frequency_hz) - 1)
        if len(band.frequency_hz) > 1
        else band.width_hz
        for band in bands
    ]
    if not min(steps) > 0.99 * max(steps) or len({band.frame for band in bands}) > 1:
        return None
    places = (frequency_hz - frequency_hz.min()) / steps[0]
    is_even = np.abs(places - np.rint(places)).max() < _ALIGNMENT_CHANNELS
    return float(steps[0]) if is_even and places.max() < 2 * len(places) else None


def _listed(bands: dict[int, Band]) -> str:
    return ", ".join(
        f"{number} ({band.frequency_hz.mean() / 1e6:.6g} MHz)"
        for number, band in list(bands.items())[:20]
    )
