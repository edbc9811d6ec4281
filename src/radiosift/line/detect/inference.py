"""Ask the network about peaks, and turn its answers into candidates."""

from collections.abc import Callable, Iterable

import numpy as np

from radiosift.core.beam import gaussian_area
from radiosift.core.reliability import LOWEST_SCORE
from radiosift.line.detect.candidates import CANDIDATE
from radiosift.line.detect.network_inputs import NormalisedBlock, view_centres
from radiosift.models import line_layout as layout
from radiosift.models.line_layout import Symmetry
from radiosift.models.runtime import Model

# This many batches wait in memory for their second looks.
_BATCHES_HELD = 12
_SECOND_LOOK_SCORE = 0.5
# Each axis is flipped in half of the four looks, which cancels most of the network's own noise.
_SECOND_LOOKS = (
    Symmetry(flip_x=True, flip_y=True, swap=True),
    Symmetry(flip_x=True, flip_z=True),
    Symmetry(flip_y=True, flip_z=True, swap=True),
)


def averaged_outputs(
    network: Callable[..., np.ndarray], batches: Iterable[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """For batches of (view, context): one look at each, and the mean of four at the promising."""
    first_looks, promising = [], []
    for view, context in batches:
        first_looks.append(network(view, context))
        again = first_looks[-1][:, layout.LOGIT] > _SECOND_LOOK_SCORE
        promising.append((view[again], context[again]))
    answers = np.concatenate(first_looks)
    rows = np.flatnonzero(answers[:, layout.LOGIT] > _SECOND_LOOK_SCORE)
    view, context = (np.concatenate(parts) for parts in zip(*promising, strict=True))
    for batch in _batches(len(rows), len(first_looks[0])):
        more = sum(network(view[batch], context[batch], symmetry) for symmetry in _SECOND_LOOKS)
        answers[rows[batch]] = (answers[rows[batch]] + more) / (1 + len(_SECOND_LOOKS))
    return answers


def _batches(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def scores(answers: np.ndarray, snr: np.ndarray) -> np.ndarray:
    """The logit levels off for sources that are beyond doubt; brightness goes on ranking those."""
    logit = answers[:, layout.LOGIT].astype(float)
    return logit + 4 * np.log(np.maximum(snr / 7, 1)) * np.clip(logit / 4, 0, 1)


def score_peaks(
    model: Model, normalised: NormalisedBlock, noise: np.ndarray, peaks: np.ndarray
) -> np.ndarray:
    """CANDIDATE rows. `noise` is the block's relative noise map."""
    if not len(peaks):
        return np.zeros(0, CANDIDATE)
    # Neighbours in memory come one after another.
    peaks = peaks[np.lexsort((peaks["xyz"][:, 1], peaks["xyz"][:, 2] // layout.CHANNELS))]
    context, batches = normalised.context(peaks), _batches(len(peaks), model.batch)
    answers = np.concatenate(
        [
            averaged_outputs(
                model, ((normalised.views(peaks[batch]), context[batch]) for batch in batches[held])
            )
            for held in _batches(len(batches), _BATCHES_HELD)
        ]
    )
    score = scores(answers, peaks["snr"])
    kept = score > LOWEST_SCORE
    peaks, rows = peaks[kept], np.zeros(np.count_nonzero(kept), CANDIDATE)
    rows["score"], rows["snr"], rows["sign"] = score[kept], peaks["snr"], peaks["sign"]
    rows["peak_xyz"] = normalised.grid.to_cube(peaks["xyz"])
    factors = model.calibration.error_factors
    for name, pair in _lines(
        answers[kept].astype(float), peaks, normalised, noise, factors
    ).items():
        rows["line"][name]["value"], rows["line"][name]["error"] = pair
    return rows


def _lines(
    answers: np.ndarray,
    peaks: np.ndarray,
    normalised: NormalisedBlock,
    noise: np.ndarray,
    error_factors: dict[str, float],
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The values and errors of each parameter of a `Line`."""
    grid = normalised.grid
    value = dict(zip(layout.ESTIMATES, answers[:, layout.MEDIANS].T, strict=True))
    scales = zip(layout.ESTIMATES, np.exp(answers[:, layout.SCALES].T), strict=True)
    # The card's factors are means over all candidates. On validation mocks the network is a little
    # too cautious about the faintest, most of all in flux, and too bold about bright ones.
    trend = np.clip((peaks["snr"] / 9) ** 0.2, 0.88, 1.08)
    error = {name: error_factors[name] * trend * scale for name, scale in scales}
    error["log_flux"] *= 0.95
    centres = view_centres(peaks) + answers[:, layout.MEDIANS][:, :3]
    centres = np.clip(grid.to_cube(centres), 0, np.array(grid.cube.shape[::-1]) - 1)
    columns = {
        name: (centres[:, axis], error[name] * grid.voxel[axis]) for axis, name in enumerate("xyz")
    }
    total_unit = normalised.units(peaks, noise) * gaussian_area(grid.beam) * grid.voxel.prod()
    for name, key, unit in (
        ("integrated_flux", "log_flux", total_unit * peaks["sign"]),
        ("w20", "log_w20", grid.binning),
        ("w50", "log_w50", grid.binning),
    ):
        amount = np.exp(value[key]) * unit
        columns[name] = amount, np.abs(amount) * error[key]
    columns["w50"] = np.minimum(columns["w50"][0], columns["w20"][0]), columns["w50"][1]
    for name in ("major", "minor"):
        low, middle, high = (
            np.sqrt(
                np.maximum(
                    np.exp(2 * (value[f"log_{name}"] + step * error[f"log_{name}"]))
                    - layout.SIZE_FLOOR**2,
                    0,
                )
            )
            for step in (-1, 0, 1)
        )
        columns[name] = middle, (high - low) / 2
    columns["minor"] = np.minimum(columns["minor"][0], columns["major"][0]), columns["minor"][1]
    columns["inclination"] = np.clip(value["inclination"], 0, np.pi / 2), error["inclination"]
    # On validation mocks its angles are better than it says, unless the source is very faint.
    sureness = np.interp(peaks["snr"], [4.5, 6.5], [1.1, 1.5])[:, None]
    columns["kinematic_angle"] = _direction(sureness * answers[:, layout.KINEMATIC])
    doubled, spread = _direction(sureness * answers[:, layout.ELONGATION])
    columns["angle"] = doubled / 2, spread / 2
    return columns


def _direction(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of a von Mises distribution, and the half-width that holds 68% of it."""
    kappa = np.hypot(*vectors.T)
    # An interpolation between the uniform limit, 0.68 pi, and the Gaussian one, 1 / sqrt(kappa).
    spread = np.interp(kappa, [0, 0.5, 1, 2, 4], [2.145, 1.65, 1.235, 0.79, 0.52])
    return np.arctan2(vectors[:, 1], vectors[:, 0]), np.where(
        kappa < 4, spread, 1.03 / np.sqrt(kappa + 1e-9)
    )
