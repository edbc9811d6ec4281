"""Whether a search gave each source of a random sky one row, with its flux."""

import numpy as np
from astropy.table import QTable

from radiosift.core.outcomes import OBVIOUS_SNR
from radiosift.evaluate.matching import places
from radiosift.simulate.random_skies.sky import TrueSource

_FLUX_SHARE, _FLUX_ERRORS = 0.12, 3


def failures(sources: list[TrueSource], catalogue: QTable, candidates: QTable) -> list[str]:
    """What is wrong, as phrases that begin "lost", "rejected", "split", "flux" or "false".

    A faint false row is the business of the reliability, and does not count here.
    """
    owners, considered, found = _owners(catalogue, sources), _owners(candidates, sources), []
    for number, source in enumerate(sources):
        rows, name = catalogue[owners == number], f"{source.kind} at S/N {source.snr:.0f}"
        if not len(rows):
            reasons = sorted(set(candidates["reason"][considered == number]))
            found.append(f"rejected {name}: {', '.join(reasons)}" if reasons else f"lost {name}")
        elif len(rows) > 1:
            found.append(f"split {name} into {len(rows)}")
        else:
            flux, error = rows["flux"][0].value, rows["flux_err"][0].value
            if not abs(flux - source.flux) <= max(
                _FLUX_SHARE * abs(source.flux), _FLUX_ERRORS * error
            ):
                found.append(f"flux of {name} is {flux / source.flux:.2f} of the truth")
    stray = np.abs(catalogue["snr"][owners < 0])
    return found + [f"false row at S/N {snr:.0f}" for snr in stray[stray >= OBVIOUS_SNR]]


def _owners(table: QTable, sources: list[TrueSource]) -> np.ndarray:
    """The source in whose reach each row lies, or -1."""
    zyx = places(table)[:, ::-1]
    distance = np.array([np.abs((zyx - each.zyx) / each.reach).max(axis=1) for each in sources])
    return np.where(distance.min(axis=0) <= 1, distance.argmin(axis=0), -1)
