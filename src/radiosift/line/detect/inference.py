"""Ask the network about peaks, and turn its answers into candidates."""

import math
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from radiosift.core.beam import gaussian_area
from radiosift.core.reliability import LOWEST_SCORE, Calibration
from radiosift.line.detect.candidates import BY_POPULATION, CANDIDATE
from radiosift.line.detect.network_inputs import NormalisedBlock, view_binning, view_centres
from radiosift.line.detect.populations import blend
from radiosift.models import line_layout as layout
from radiosift.models.line_layout import Symmetry
from radiosift.models.runtime import Model

ONE_SIGMA = math.erf(1 / math.sqrt(2))
"""How often the truth should lie within an error bar."""

# This many batches wait in memory for their second looks.
_BATCHES_HELD = 12
_SECOND_LOOK_SCORE = 0.5
_LARGEST_LOGARITHM = 12.0
_INCLINATION = [
    part.start + layout.ESTIMATES.index("inclination") for part in (layout.MEDIANS, layout.SCALES)
]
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
        again = logits(first_looks[-1]) > _SECOND_LOOK_SCORE
        promising.append((view[again], context[again]))
    answers = np.concatenate(first_looks)
    rows = np.flatnonzero(logits(answers) > _SECOND_LOOK_SCORE)
    view, context = (np.concatenate(parts) for parts in zip(*promising, strict=True))
    for batch in _batches(len(rows), len(first_looks[0])):
        more = sum(network(view[batch], context[batch], symmetry) for symmetry in _SECOND_LOOKS)
        answers[rows[batch]] = (answers[rows[batch]] + more) / (1 + len(_SECOND_LOOKS))
    return answers


def _batches(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def logits(answers: np.ndarray) -> np.ndarray:
    """Of being real, in any population, from answers of shape (n, population, OUTPUTS)."""
    return np.logaddexp.reduce(answers[..., layout.LOGIT].astype(float), axis=1)


def chances(answers: np.ndarray) -> np.ndarray:
    """Shape (n, population): to which a candidate belongs, if it is real."""
    return np.exp(answers[..., layout.LOGIT] - logits(answers)[:, None])


def scores(answers: np.ndarray, snr: np.ndarray) -> np.ndarray:
    """The logit levels off for sources that are beyond doubt; brightness goes on ranking those."""
    logit = logits(answers)
    return logit + 4 * np.log(np.maximum(snr / 7, 1)) * np.clip(logit / 4, 0, 1)


def score_peaks(
    model: Model, normalised: NormalisedBlock, noise: np.ndarray, peaks: np.ndarray
) -> np.ndarray:
    """CANDIDATE rows. `noise` is the block's relative noise map."""
    if not len(peaks):
        return np.zeros(0, CANDIDATE)
    # Neighbours in memory come one after another.
    peaks = peaks[np.lexsort((peaks["xyz"][:, 1], peaks["xyz"][:, 2] // layout.CHANNELS))]
    version, batches = model.card.preprocessing_version, _batches(len(peaks), model.batch)
    context = normalised.context(peaks, version)
    answers = np.concatenate(
        [
            averaged_outputs(
                model,
                ((normalised.views(peaks[each], version), context[each]) for each in batches[held]),
            )
            for held in _batches(len(batches), _BATCHES_HELD)
        ]
    )
    score = scores(answers, peaks["snr"])
    kept = score > LOWEST_SCORE
    peaks, rows = peaks[kept], np.zeros(np.count_nonzero(kept), CANDIDATE)
    rows["score"], rows["snr"], rows["sign"] = score[kept], peaks["snr"], peaks["sign"]
    rows["peak_xyz"] = normalised.grid.to_cube(peaks["xyz"])
    answers = calibrated(answers[kept], peaks["snr"], model.calibration)
    chance = chances(answers)
    likeliest = np.einsum("np,npo->no", chance, answers)
    # Only a disc has an inclination and a receding side.
    likeliest[:, layout.KINEMATIC] = answers[:, 0, layout.KINEMATIC]
    likeliest[:, _INCLINATION] = answers[:, 0, _INCLINATION]
    for name, pair in _lines(likeliest, peaks, normalised, noise, version).items():
        rows["line"][name]["value"], rows["line"][name]["error"] = pair
    for number in range(answers.shape[1]):
        population = rows["populations"][:, number]
        columns = _lines(answers[:, number], peaks, normalised, noise, version)
        population["chance"] = chance[:, number]
        for name in BY_POPULATION:
            population[name]["value"], population[name]["error"] = columns[name]
    blend(rows)
    return rows


def calibrated(answers: np.ndarray, snr: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Correct answers so that their scales and concentrations give one-sigma errors."""
    answers, trends = answers.astype(float), calibration.error_trends

    def trend(name: str) -> np.ndarray:
        return np.interp(np.log(snr), np.log(trends["snr"]), trends[name])[:, None]

    for column, name in enumerate(layout.ESTIMATES, layout.SCALES.start):
        answers[..., column] += np.log(calibration.error_factors[name] * trend(name))
    for name, columns in layout.ANGLES.items():
        answers[..., columns] *= trend(name)[:, None]
    return answers


def _lines(
    answers: np.ndarray,
    peaks: np.ndarray,
    normalised: NormalisedBlock,
    noise: np.ndarray,
    version: int,
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The values and errors of each parameter of a `Line`, from one `calibrated` answer each."""
    grid, binning = normalised.grid, view_binning(peaks, version)
    value = dict(zip(layout.ESTIMATES, answers[:, layout.MEDIANS].T, strict=True))
    error = dict(zip(layout.ESTIMATES, _exp(answers[:, layout.SCALES].T), strict=True))
    value["z"], error["z"] = value["z"] * binning, error["z"] * binning
    centres = view_centres(peaks) + np.column_stack([value[axis] for axis in "xyz"])
    centres = np.clip(grid.to_cube(centres), 0, np.array(grid.cube.shape[::-1]) - 1)
    columns = {
        name: (centres[:, axis], error[name] * grid.voxel[axis]) for axis, name in enumerate("xyz")
    }
    flux_unit = normalised.units(peaks, noise, version) * gaussian_area(grid.beam)
    for name, key, unit in (
        ("integrated_flux", "log_flux", flux_unit * grid.voxel.prod() * peaks["sign"]),
        ("w20", "log_w20", binning * grid.binning),
        ("w50", "log_w50", binning * grid.binning),
    ):
        amount = _exp(value[key]) * unit
        columns[name] = amount, np.abs(amount) * error[key]
    columns["w50"] = np.minimum(columns["w50"][0], columns["w20"][0]), columns["w50"][1]
    for name in ("major", "minor"):
        floored = _exp(value[f"log_{name}"] + np.outer([-1, 0, 1], error[f"log_{name}"]))
        low, middle, high = np.sqrt(np.maximum(floored**2 - layout.SIZE_FLOOR**2, 0))
        columns[name] = middle, (high - low) / 2
    columns["minor"] = np.minimum(columns["minor"][0], columns["major"][0]), columns["minor"][1]
    columns["inclination"] = np.clip(value["inclination"], 0, np.pi / 2), error["inclination"]
    columns["kinematic_angle"] = direction(answers[:, layout.KINEMATIC])
    doubled, spread = direction(answers[:, layout.ELONGATION])
    columns["angle"] = doubled / 2, spread / 2
    return columns


def _exp(logarithm: np.ndarray) -> np.ndarray:
    """A view unlike any in training can get an answer whose exponential would overflow."""
    return np.exp(np.clip(logarithm, -_LARGEST_LOGARITHM, _LARGEST_LOGARITHM))


def direction(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means of von Mises distributions, and the half-widths that hold ONE_SIGMA of them.

    Each row of `vectors`, shape (n, 2), points to the mean, and its length is the concentration.
    """
    kappa, (known, spread) = np.hypot(*vectors.T), _von_mises_spreads()
    # Beyond the table the distribution is a Gaussian.
    narrowing = np.sqrt(known[-1] / np.maximum(kappa, known[-1]))
    return np.arctan2(vectors[:, 1], vectors[:, 0]), np.interp(kappa, known, spread) * narrowing


@cache
def _von_mises_spreads() -> tuple[np.ndarray, np.ndarray]:
    """Some concentrations, and the half-width that holds ONE_SIGMA at each."""
    kappa, angle = np.linspace(0, 4) ** 2, np.linspace(0, np.pi, 1000)
    enclosed = np.cumsum(np.exp(np.outer(kappa, np.cos(angle))), axis=1)
    return kappa, np.array([np.interp(ONE_SIGMA * each[-1], each, angle) for each in enclosed])
