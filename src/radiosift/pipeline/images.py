"""The search of a continuum image: noise, Gaussians, verdicts, reliability, measurement."""

from dataclasses import replace
from functools import partial

import numpy as np

from radiosift.cube import Cube
from radiosift.detect.grouping import THRESHOLD_CALIBRATION, Verdicts
from radiosift.detect.reliability import reliable_count
from radiosift.io.region import Region, parse_region
from radiosift.measure.components.seeds import LEAST_SNR
from radiosift.models.card import DEFAULT_IMAGE_FINDER
from radiosift.noise.given import Given
from radiosift.noise.image_local import CELL, interpolate
from radiosift.noise.image_maps import ImageNoise
from radiosift.pipeline.image_grid import image_grid, one_channel
from radiosift.pipeline.image_search import ImageSearch
from radiosift.pipeline.image_survey import ImageSurvey, Judge
from radiosift.pipeline.image_targets import at_targets
from radiosift.pipeline.positions import Positions
from radiosift.pipeline.record import run_record, searched_beam
from radiosift.pipeline.request import THRESHOLD, Request
from radiosift.pipeline.result import Result
from radiosift.pipeline.workers import Workers
from radiosift.source import Quality


def find_in_image(cube: Cube, request: Request, workers: Workers) -> Result:
    channels, region = cube, parse_region(request.region, cube)
    cube = one_channel(channels, region)
    given = Given.read(cube, request.noise, request.primary_beam)
    targets = None if request.at is None else Positions.read(request.at, cube)
    judge: Judge = partial(Verdicts.of_threshold, least_snr=LEAST_SNR)
    model, calibration = None, THRESHOLD_CALIBRATION
    if request.method != THRESHOLD:
        model = request.load_model(DEFAULT_IMAGE_FINDER, False, workers)
        judge, calibration = (
            partial(Verdicts.of_network, model, mapper=workers.map),
            model.calibration,
        )
    grid = image_grid(given.searched(cube), request.discard, request.layers)
    places = np.zeros((0, 2)) if targets is None else targets.xyz[:, :2]
    search = ImageSearch.run(grid, region, workers, given.rms, request.negative, places / grid.step)

    with workers.timing("select"):
        step = CELL * grid.step
        scale = _scale_map(given, search.rms.shape, step, cube)
        survey = ImageSurvey.of(search, judge, calibration, request.negative)
        survey = survey.taken(np.flatnonzero(_inside(survey.sources, region)))
        x, y, probability = (survey.sources[name] for name in ("x", "y", "probability"))
        chances = np.column_stack([x, y, np.zeros(len(x)), probability])
        if targets is None:
            survey = survey.taken(np.arange(reliable_count(probability, request.reliability)))
        else:
            survey = at_targets(survey, places, search)
        for rows in (survey.sources, survey.components):
            _finish(rows, scale, step, region, search.beam)
        if targets is None:
            survey = survey.taken(np.flatnonzero(np.isfinite(survey.sources["total"])))

    rms = search.rms * scale
    noise = ImageNoise(
        cube=given.measured(cube),
        channels=Given.read(channels, None, request.primary_beam).measured(channels),
        step=step,
        rms_map=_filled(rms),
        background_map=_filled(search.background * scale),
        beam=search.beam,
    )
    details = {
        "beam": searched_beam(replace(grid, cube=cube)),
        "discard": grid.level,
        "pixels_per_grid_pixel": grid.step.tolist(),
        "rms": float(np.nanmedian(rms)) if np.isfinite(rms).any() else None,
        "faint_beam_area": round(search.floor.area_ratio, 3),
        "gaussians": int(np.count_nonzero(search.seen["sign"] > 0)),
    }
    notes = ["Nothing was searched: the image is blank or has no noise."] * (not search.pixels)
    if search.floor.area_ratio > 1:
        notes.append(
            f"No faint source is smaller than {search.floor.area_ratio:.2f} beams in area, though "
            "bright ones are, as when only those are cleaned. Sizes are measured from that floor."
        )
    run = run_record(
        request, channels, model, workers, survey.sources["probability"], details, notes
    )
    result = Result.of_image(survey.sources, survey.components, noise, chances, run)
    if targets is not None:
        targets.annotate(result.catalogue, result.run)
    return result


def _inside(rows: np.ndarray, region: Region, margin: np.ndarray | float = 0.0) -> np.ndarray:
    return np.all(
        [
            (rows[axis] >= part.start - 0.5 + margin) & (rows[axis] < part.stop - 0.5 - margin)
            for axis, part in (("x", region.x), ("y", region.y))
        ],
        axis=0,
    )


def _scale_map(given: Given, shape: tuple[int, ...], step: np.ndarray, cube: Cube) -> np.ndarray:
    """On cells, what turns searched values into measured ones; NaN where that is unknown."""
    if given.pattern is None and given.primary_beam is None:
        return np.ones(shape, np.float32)
    y, x = (
        np.minimum(np.rint(np.arange(count) * each), size - 1).astype(int)
        for count, each, size in zip(shape, step[::-1], cube.shape[1:], strict=True)
    )
    whole = slice(0, cube.shape[2])
    rows = [given.scale((slice(0, 1), slice(row, row + 1), whole)) for row in y.tolist()]
    return np.array([np.ravel(row)[x] for row in rows], np.float32)


def _finish(
    rows: np.ndarray, scale: np.ndarray, step: np.ndarray, region: Region, beam: np.ndarray
) -> None:
    """Put brightness in the measured unit, and flag the rows that an edge cuts."""
    cells = np.column_stack([rows["x"], rows["y"]]) / step
    known = interpolate(np.isfinite(scale).astype(np.float32), cells)
    factor = interpolate(np.nan_to_num(scale), cells) / np.where(known > 0.5, known, np.nan)
    for name in ("total", "total_err", "peak", "rms"):
        rows[name] *= factor
    reach = np.sqrt(rows["major"] ** 2 + np.trace(beam) / 2)
    rows["flags"] |= ~_inside(rows, region, 0.8 * reach) * Quality.SKY_EDGE


def _filled(cells: np.ndarray) -> np.ndarray:
    known = np.isfinite(cells)
    return np.where(known, cells, np.median(cells[known]) if known.any() else np.nan)
