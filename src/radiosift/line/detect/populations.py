"""Fit the mix of discs and other sources to the cube's own candidates.

A faint source's flux and width depend on what it is taken to be: a disc has a sharp-edged line and
some size, and a distant galaxy is often a point with a Gaussian line. The network answers once for
each population. An HI survey and an ALMA field then each get their own, without being named.
"""

import numpy as np

from radiosift.core.reliability import LOWEST_SCORE, Calibration
from radiosift.line.detect.candidates import BY_POPULATION

SURE_SCORE = 4.0
"""Candidates above this score say what the cube holds."""

# The mix of the training mocks counts as this many sources.
_PRIOR_SOURCES = 4.0
# So that the odd source is still found among many of one kind.
_LEAST_SHARE = 0.04
_ITERATIONS = 50


def blend(candidates: np.ndarray) -> None:
    """Set the parameters that depend on the population from each row's `chance` of each."""
    populations = candidates["populations"]
    chance = populations["chance"]
    for name in BY_POPULATION:
        values, errors = (populations[name][part].astype(float) for part in ("value", "error"))
        mean = np.vecdot(chance, values)
        variance = np.vecdot(chance, errors**2 + (values - mean[:, None]) ** 2)
        estimate = candidates["line"][name]
        estimate["value"], estimate["error"] = mean, np.sqrt(variance)


def for_this_cube(candidates: np.ndarray, calibration: Calibration) -> np.ndarray:
    """All of a cube's CANDIDATE rows, with scores and parameters for the mix that they show."""
    if not calibration.population_shares:
        return candidates
    rows, usual = candidates.copy(), np.array(calibration.population_shares)
    chance, flux = rows["populations"]["chance"], rows["line"]["integrated_flux"]
    odds = fitted_shares(chance[rows["score"] > SURE_SCORE], usual) / usual
    # Scores only fall, so that those above LOWEST_SCORE are still all there.
    chance *= odds / odds.max()
    evidence = chance.sum(axis=1)
    chance /= evidence[:, None]
    rows["score"] += np.log(evidence)
    # Fluxes may have been put into another unit since they were blended.
    unit = flux["value"] / np.vecdot(
        candidates["populations"]["chance"], rows["populations"]["integrated_flux"]["value"]
    )
    blend(rows)
    flux["value"] *= unit
    flux["error"] *= unit
    return rows[rows["score"] > LOWEST_SCORE]


def fitted_shares(chance: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The share of each population, by expectation-maximisation.

    `chance`, shape (source, population), is for a sky whose shares are the `usual` ones.
    """
    shares = usual
    for _ in range(_ITERATIONS):
        weighted = chance * (shares / usual)
        counts = np.sum(weighted / weighted.sum(axis=1, keepdims=True), axis=0)
        shares = (counts + _PRIOR_SOURCES * usual) / (len(chance) + _PRIOR_SOURCES)
    return np.maximum(shares, _LEAST_SHARE)
