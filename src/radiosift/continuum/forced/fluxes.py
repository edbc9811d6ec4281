"""Measure the fluxes of targets in an image, block by block."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from radiosift.continuum.forced.apertures import Apertures
from radiosift.continuum.forced.block_fit import BlockFit, Company, are_large, boxes, rows_of
from radiosift.continuum.forced.neighbours import FitPlan
from radiosift.continuum.forced.samples import Samples, sampled
from radiosift.core.neighbours import split_by
from radiosift.execution.workers import Workers

_BLOCK, _HALO = 512, 48
# A target whose fit would be larger, in terms times pixels, is summed.
_MOST_FIT_VALUES = 2**22


@dataclass(frozen=True)
class Forced:
    """Fluxes and their errors, shape (n, 2), of targets and of their parts; NaN where blank."""

    totals: np.ndarray
    parts: np.ndarray
    blended: np.ndarray
    touches_blank: np.ndarray


def force_fluxes(
    parts: np.ndarray,
    summed: np.ndarray,
    together: bool,
    samples: Samples,
    workers: Workers,
    apertures: Apertures | None = None,
) -> Forced:
    """Measure targets whose GAUSSIAN `parts` are in the image's pixels, in order of target.

    Each part's flux is fitted, unless its target is `summed`. If the targets are `together`, those
    that overlap are fitted at once. Otherwise no flux depends on any other target. A target that
    has one of the `apertures` is summed in it.
    """
    parts, count = sampled(parts, samples.stride), len(summed)
    low, high = boxes(parts, parts["ellipse"], count)
    summed = summed | (np.prod(high - low, 1) * np.bincount(parts["target"]) > _MOST_FIT_VALUES)
    plan = FitPlan.of(parts, summed, samples.found, samples.beam, together)
    foreign, (users, used) = np.zeros(len(samples.found), bool), plan.restored
    if apertures is not None:
        foreign[used[apertures.ids[users] == 0]] = True
    large = parts[are_large(parts, count, samples.beam)[parts["target"]]]
    company = Company(large if together else None, apertures, foreign)
    # The blocks depend on the image alone, and so does the noise that is measured in each.
    blocks = -(-samples.shape // _BLOCK)
    x, y = np.clip((low + high) // 2 * blocks // samples.shape, 0, blocks - 1).T
    tasks = [
        (np.array([x[members[0]], y[members[0]]]), members)
        for members in split_by(np.arange(count), y * blocks[0] + x)
        if len(members)
    ]
    measure = partial(
        _measure_block, samples=samples, parts=parts, summed=summed, plan=plan, company=company
    )
    forced = Forced(np.zeros((count, 2)), np.zeros((len(parts), 2)), plan.blended, summed & False)
    for (_, members), done in zip(tasks, workers.run("forcing", measure, tasks), strict=True):
        own = rows_of(members, parts["target"])[1]
        forced.totals[members], forced.parts[own], forced.touches_blank[members] = done
    return forced


def _measure_block(
    task: tuple[np.ndarray, np.ndarray],
    samples: Samples,
    parts: np.ndarray,
    summed: np.ndarray,
    plan: FitPlan,
    company: Company,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the members' fluxes, those of their parts, and whether each touches a blank."""
    (place, members), size = task, samples.shape / -(-samples.shape // _BLOCK)
    low, high = (np.array([place, place + 1]) * size).astype(int)
    block = samples.block(*samples.around(low - _HALO, high + _HALO))
    owner, row = rows_of(members, parts["target"])
    parts = parts[row]
    parts["target"] = owner
    owner, row = rows_of(members, plan.terms["target"])
    terms = plan.terms[row]
    terms["target"] = owner
    owner, row = rows_of(members, plan.restored[0])
    restored = samples.found[plan.restored[1, row]]
    restored["target"] = owner
    work = BlockFit(samples, block, parts, restored, company, len(members))
    fitted = work.fit(terms, np.flatnonzero(~summed[members]))
    for target in np.flatnonzero(~fitted).tolist():
        apertures, number = company.apertures, members[target]
        aperture = apertures.of(number, samples) if apertures and apertures.ids[number] else None
        if aperture is None:
            work.sum(target)
        else:
            work.sum_in(target, *aperture)
    return work.with_errors()
