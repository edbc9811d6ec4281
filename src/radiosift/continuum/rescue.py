"""Measure candidates that the search did not list, for an astronomer who has accepted them."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from radiosift.continuum.forced.fluxes import force_fluxes
from radiosift.continuum.forced.samples import GAUSSIAN, Samples, sampled
from radiosift.continuum.in_mask import measure_labels
from radiosift.continuum.measure.combining import combine
from radiosift.continuum.measure.footprints import Apparent, read_image
from radiosift.continuum.measure.sources import ImageSources, measure_sources
from radiosift.continuum.noise.maps import ImageNoise
from radiosift.continuum.records import COMPONENT
from radiosift.continuum.reserve import only_sources
from radiosift.continuum.runs import make_runs, read_labels
from radiosift.continuum.search import ImageSearch
from radiosift.core.labels import Labels, runs_of
from radiosift.core.outcomes import Outcome
from radiosift.core.quality import LIMIT_SIGMA, Quality
from radiosift.execution.workers import Workers
from radiosift.models.continuum_layout import Kind

# A mask is the island above so many sigma, with a rim that takes in the wings.
_ISLAND_SIGMA, _RIM_BEAMS = 3.0, 0.6
_REACH_BEAMS, _SAMPLES_PER_BEAM = 24, 3
# A point accounts for a sum that is within so many of the sum's errors.
_AGREEMENT = 2.0


def rescued_image(search: ImageSearch, numbers: np.ndarray, workers: Workers) -> ImageSearch:
    """Add a source for each of these ascending numbers of `search.considered`.

    One that a lower reliability would list keeps the search's own fit. Any other is fitted as
    a point, or summed if it has more light than a point accounts for.
    """
    sources, noise, reserve = search.sources, search.noise, search.reserve
    assert reserve is not None
    listed, last = len(sources), np.intersect1d(numbers, reserve.ranks).max(initial=-1)
    longer = reserve.cut_again(sources, noise, last + 1)[0] if last >= 0 else sources
    for number, candidate in zip(numbers, search.considered[numbers], strict=True):
        if number in reserve.ranks:
            source = only_sources(longer, reserve.ranks[: len(longer)] == number)
        elif candidate["outcome"] == Outcome.HOT_PIXEL and noise.channels.shape[0] == 1:
            unmended = replace(noise.cube, store=noise.channels.store)
            source = _measured(candidate, sources, replace(noise, cube=unmended), workers)
        else:
            source = _measured(candidate, sources, noise, workers)
        sources = _joined(sources, source)
    rows = sources.rows.copy()
    rows["flags"][listed:] |= Quality.RESCUED
    return replace(search, sources=replace(sources, rows=rows))


def _measured(
    candidate: np.void, listed: ImageSources, noise: ImageNoise, workers: Workers
) -> ImageSources:
    summed = _summed(candidate, listed, noise)
    total, total_error = summed.rows[["integrated_flux", "integrated_flux_err"]][0].tolist()
    xy = candidate["xyz"][None, :2]
    flux, error = _point_flux(xy, listed, noise, workers)
    if not abs(total - flux) < _AGREEMENT * total_error:
        return summed
    point = np.zeros(1, COMPONENT)
    point["x"], point["y"] = xy.T
    point["integrated_flux"] = point["fitted_flux"] = point["peak"] = flux
    point["integrated_flux_err"], point["rms"] = error, noise.at(xy)[0]
    point["snr"] = flux / error * (-1 if candidate["snr"] < 0 else 1)
    point["probability"], point["patch"] = candidate["probability"], -1
    for name in ("x_err", "y_err", "major_err", "minor_err", "angle", "angle_err"):
        point[name] = np.nan
    edges = summed.rows["flags"] & (Quality.SKY_EDGE | Quality.TOUCHES_BLANK)
    point["flags"] = edges | Quality.FORCED | Quality.UNRESOLVED
    point["flags"] |= Quality.UPPER_LIMIT * bool(point["snr"][0] < LIMIT_SIGMA)
    point["kind"] = Kind.COMPACT
    source = measure_sources(combine(point, 1, noise.beam), point, noise)
    return replace(source, runs=summed.runs)


def _point_flux(
    xy: np.ndarray, listed: ImageSources, noise: ImageNoise, workers: Workers
) -> tuple[float, float]:
    """Fit a point at a place of shape (1, 2), beside the listed Gaussians. Also give its error."""
    point, found = np.zeros(1, GAUSSIAN), np.zeros(len(listed.gaussians), GAUSSIAN)
    point["xy"], point["ellipse"], point["flux"] = xy, noise.beam, 1
    found["xy"], _, found["ellipse"] = Apparent.of(listed.gaussians, noise.beam)
    found["flux"] = np.nan_to_num(listed.gaussians["integrated_flux"])
    stride = np.maximum(np.sqrt(noise.beam.diagonal()) // _SAMPLES_PER_BEAM, 1).astype(int)
    samples = Samples(noise, stride, sampled(found, stride), trusted=False)
    flux, error = force_fluxes(point, np.zeros(1, bool), False, samples, workers).totals[0]
    return float(flux), float(error)


def _summed(candidate: np.void, listed: ImageSources, noise: ImageNoise) -> ImageSources:
    beam, shape = float(np.sqrt(np.trace(noise.beam) / 2)), noise.cube.shape
    place, reach = np.rint(candidate["xyz"][1::-1]).astype(int), int(_REACH_BEAMS * beam)
    y, x = map(slice, *np.clip([place - reach, place + reach + 1], 0, shape[1:]).tolist())
    middle = tuple(place - [y.start, x.start])
    snr = (read_image(noise.cube, y, x) - noise.background(y, x)) / noise.rms(y, x)
    free = read_labels(listed.runs, y, x) == 0
    bright = free & (np.sign(candidate["snr"]) * snr > _ISLAND_SIGMA)
    bright[middle] = True
    islands = ndimage.label(bright)[0]
    mask = free & (ndimage.distance_transform_edt(islands != islands[middle]) <= _RIM_BEAMS * beam)
    mask[middle] |= not mask.any()
    labels = Labels.joined(shape, [runs_of(mask[None].astype(np.int32), (0, y.start, x.start))])
    none = only_sources(listed, np.zeros(len(listed), bool))
    none = replace(none, unlisted=none.unlisted[:0])
    source, _ = measure_labels(labels, np.array([-1]), none, noise)
    source.rows["probability"] = source.gaussians["probability"] = candidate["probability"]
    return source


def _joined(first: ImageSources, second: ImageSources) -> ImageSources:
    """The `first` sources stay as they were measured, and keep all their pixels."""
    gaussians = second.gaussians.copy()
    gaussians["source"] += len(first)
    runs = [first.runs]
    for run in second.runs:
        y, x = slice(run["y"], run["y"] + 1), slice(run["x"], run["x"] + run["length"])
        free = np.flatnonzero(read_labels(first.runs, y, x)[0] == 0) + x.start
        owner = np.full(len(free), run["source"] + len(first))
        runs.append(make_runs(np.full(len(free), y.start), free, owner))
    indices = [each for each in (first.spectral_index, second.spectral_index) if each is not None]
    return replace(
        first,
        rows=np.append(first.rows, second.rows),
        gaussians=np.append(first.gaussians, gaussians),
        islands=np.append(first.islands, second.islands + first.islands.max(initial=-1) + 1),
        runs=np.sort(np.concatenate(runs), order=["y", "x"]),
        flood_flux=np.hstack([first.flood_flux, second.flood_flux]),
        spectral_index=np.hstack(indices) if indices else None,
    )
