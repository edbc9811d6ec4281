"""What every reader of visibilities returns.

Readers convert to one convention, that of CASA and AIPS. A source of flux S, at direction cosines
l to the east and m to the north, has the visibility S exp(+2 pi i (u l + v m + w (n - 1))).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from radiosift.core.spectral_axis import C_KMS
from radiosift.errors import InputError

C_MS = C_KMS * 1e3
CHUNK_SAMPLES = 2**20


@dataclass(frozen=True, kw_only=True)
class Field:
    """A phase centre. `system` and `equinox` are as in FITS."""

    name: str
    ra_deg: float
    dec_deg: float
    system: str
    equinox: float | None
    rest_frequency_hz: float | None


@dataclass(frozen=True, kw_only=True)
class Band:
    """A spectral window or IF. `frame` is the FITS SPECSYS, or empty."""

    frequency_hz: np.ndarray
    width_hz: float
    frame: str


@dataclass(frozen=True)
class Chunk:
    """Stokes I for some rows.

    Attributes
    ----------
    uvw_m : ndarray, shape (row, 3)
    values, weights : ndarray, shape (row, channel)
        Both are zero where a sample is not to be used.
    """

    uvw_m: np.ndarray
    values: np.ndarray
    weights: np.ndarray


class Observation(Protocol):
    """An open file. `fields` names those that have data, by the file's own numbers."""

    fields: dict[int, str]
    telescope: str
    dish_m: float | None
    notes: list[str]

    def field(self, number: int) -> Field: ...

    def bands(self, field: int) -> dict[int, Band]:
        """Those in which the field was observed, numbered from zero in the file."""

    def chunks(self, field: int, band: int, channels: slice) -> Iterator[Chunk]: ...


def distinct_pairs(first: np.ndarray, second: np.ndarray) -> set[tuple[int, int]]:
    return {(a, b) for a in np.unique(first).tolist() for b in set(second[first == a].tolist())}


def choose_hands(products: Sequence[str], notes: list[str]) -> list[int]:
    """Which correlation products average to Stokes I."""
    for wanted in (["I"], ["RR", "LL"], ["XX", "YY"], ["RR"], ["LL"], ["XX"], ["YY"]):
        if set(wanted) <= set(products):
            note = f"There is only {wanted[0]}, which is Stokes I for unpolarised sources."
            if len(wanted) == 1 and wanted != ["I"] and note not in notes:
                notes.append(note)
            return [products.index(name) for name in wanted]
    raise InputError("it has no Stokes I, RR, LL, XX or YY. Export the parallel hands.")


def hand_gain(product: str, summed_because: str | None, notes: list[str]) -> float:
    """Give Stokes I over the mean of the hands: 2 where the convention is I = XX + YY."""
    if summed_because is None or product == "I":
        return 1.0
    note = f"Stokes I is the sum of the hands and not their mean, as {summed_because}."
    if note not in notes:
        notes.append(note)
    return 2.0


def stokes_i(uvw_m: np.ndarray, values: np.ndarray, weights: np.ndarray, gain: float) -> Chunk:
    """Average the hands, on the last axis, and apply `hand_gain`.

    A weight that is not positive is a flag. One hand alone would let polarised flux in, so a sample
    needs all of them.
    """
    crossed = np.isfinite(uvw_m).all(axis=1) & (uvw_m[:, :2] != 0).any(axis=1)
    # Hand by hand, as NumPy is slow to reduce along so short an axis.
    values, weights = np.moveaxis(values, -1, 0), np.moveaxis(weights, -1, 0)
    good = crossed[:, None]
    for value, weight in zip(values, weights, strict=True):
        good = good & np.isfinite(value) & np.isfinite(weight) & (weight > 0)
    variance = sum(1 / np.where(good, weight, 1).astype(float) for weight in weights)
    total = sum(np.where(good, value, 0) for value in values)
    hands = len(values)
    return Chunk(
        np.where(crossed[:, None], uvw_m, 0),
        np.divide(total, hands / gain),
        good * hands**2 / variance,
    )
