"""Run `find` as PyBDSF's options ask, and hold its sources to their thresholds."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from radiosift.api.find import find
from radiosift.api.result import Result
from radiosift.api.rows import only_rows
from radiosift.bdsf.inputs import blanked, open_image, region
from radiosift.bdsf.options import Options, logger
from radiosift.continuum.noise.maps import ImageNoise
from radiosift.continuum.runs import RUN, make_runs, read_labels
from radiosift.core.cube import Cube
from radiosift.core.outcomes import Outcome
from radiosift.core.quality import Quality
from radiosift.errors import InputError
from radiosift.execution.request import CONTINUUM
from radiosift.io.inputs import unchanged
from radiosift.models.continuum_layout import Kind
from radiosift.products.choices import products_for
from radiosift.products.images import slabs
from radiosift.products.significant import flood, obvious_rejections

# A detection image whose typical pixel is below this share of the other's is a model.
_NOISELESS = 1e-3
_SAMPLED_ROWS = 16
_USUAL_THRESH_ISL = 3.0
_HELD_ERRORS = ["x_err", "y_err", "major_err", "minor_err", "angle_err"]


def search(options: Options) -> tuple[Result, np.ndarray]:
    """Give the sources, and their islands as RUN records. An island with no source has -1."""
    with unchanged(options.files()):
        cube = open_image(options.path, options)
        products_for("pybdsf", CONTINUUM, cube)
        maps = options.rmsmean_map_filename
        if options.detection_image is None:
            found, islands = _above_thresholds(_find(cube, options, maps), options)
        else:
            detection = open_image(options.beside_image(options.detection_image), options)
            found, islands = _with_detection_image(cube, detection, options)
    for note in found.run["notes"]:
        logger.info("%s", note)
    return found, islands


def _find(cube: Cube, options: Options, maps: list[str] | None, **more: Any) -> Result:
    """Of a mean and an rms map only the second is used, since the background is always measured."""
    if options.thresh == "fdr":
        more["reliability"] = 1 - options.fdr_alpha
    return find(
        blanked(cube, options),
        mode=CONTINUUM,
        region=region(cube, options),
        noise=options.beside_image(maps[1]) if maps else options.rms_value,
        threads=int(options.ncores) if options.ncores else None,
        **more,
    )


def _with_detection_image(
    cube: Cube, detection: Cube, options: Options
) -> tuple[Result, np.ndarray]:
    """Take the sources' places, shapes and islands from `detection`, and fluxes from `cube`."""
    if detection.shape[1:] != cube.shape[1:]:
        raise InputError(
            f"detection_image {detection.name} does not have the rows and columns of {cube.name}. "
            "Give one on the same pixels."
        )
    # PyBDSF uses nothing of it but its pixels.
    detection = replace(detection, sky=cube.sky, beam=detection.beam or cube.beam)
    detection = replace(detection, unit=detection.unit or cube.unit)
    if _is_noiseless(detection, cube):
        # A restored model shows where sources may be, but only the image shows how significant.
        found = _find(cube, options, options.rmsmean_map_filename)
        return _above_thresholds(found, options, detection)
    found = _find(detection, options, options.rmsmean_map_filename_det)
    detected, islands = _above_thresholds(found, options)
    if not len(detected.sources):
        found = _find(cube, options, options.rmsmean_map_filename)
        return only_rows(found, found.ids[:0]), islands
    measured = _with_geometry(
        _find(cube, options, options.rmsmean_map_filename, at=detected), detected
    )
    rows = measured.sources.rows
    kept = np.isfinite(rows["integrated_flux"]) & (rows["flags"] & Quality.UPPER_LIMIT == 0)
    return _kept(measured, islands, kept)


def _is_noiseless(detection: Cube, cube: Cube) -> bool:
    theirs, ours = _sample(detection), _sample(cube)
    present = np.isfinite(theirs) & (ours > 0)
    return bool(present.any() and np.median(theirs[present] / ours[present]) < _NOISELESS)


def _sample(cube: Cube) -> np.ndarray:
    """Give the size, in Jy/beam, of the largest value at each pixel of a few rows."""
    rows = np.linspace(0, cube.shape[1] - 1, _SAMPLED_ROWS).astype(int).tolist()
    values = np.hstack([cube.read((slice(None), slice(y, y + 1), slice(None))) for y in rows])
    return np.fmax.reduce(np.abs(values) * cube.jy_per_beam[:, None, None])


def _with_geometry(measured: Result, detected: Result) -> Result:
    """Give forced rows the masks, and the errors of place and shape, of those that were held."""
    sources, held = measured.sources, detected.sources
    rows, parts = sources.rows.copy(), sources.gaussians.copy()
    rows[_HELD_ERRORS] = held.rows[_HELD_ERRORS]
    # Each list has its brightest Gaussians first, so they are paired by their places and sizes.
    new, old = (
        np.lexsort([each[name].round(2) for name in ("major", "y", "x", "source")])
        for each in (parts, held.gaussians)
    )
    islands = np.empty_like(sources.islands)
    islands[new] = held.islands[old]
    for name in _HELD_ERRORS:
        parts[name][new] = held.gaussians[name][old]
    sources = replace(sources, rows=rows, gaussians=parts, islands=islands, runs=held.runs)
    return Result.of_image(replace(measured.search, sources=sources), measured.run)


def _above_thresholds(
    found: Result, options: Options, model: Cube | None = None
) -> tuple[Result, np.ndarray]:
    """Apply thresh_pix and thresh_isl to the image, or to a `model` of it against its noise.

    With atrous_do, an extended source counts by its integrated signal-to-noise, and keeps its mask.
    """
    rows, runs = found.sources.rows, found.sources.runs
    least_peak = None if options.thresh == "fdr" else options.thresh_pix
    level = options.thresh_isl
    if level is None and model is not None:
        level = _USUAL_THRESH_ISL
    if level is None and least_peak is None:
        return found, runs
    smoothed = (rows["kind"] == Kind.EXTENDED) & (bool(options.atrous_do) and model is None)
    peaks, islands = np.where(smoothed, rows["snr"], -np.inf), [np.zeros(0, RUN)]
    for _, y, x in slabs(found.cube.shape):
        labels = read_labels(runs, y, x)
        down, across = np.nonzero(labels)
        if len(down):
            row = labels[down, across] - 1
            snr = _significance(found.noise, model, y, x)[down, across]
            np.fmax.at(peaks, row, snr)
            high = smoothed[row] | (snr > (-np.inf if level is None else level))
            islands.append(make_runs(down[high] + y.start, across[high], row[high]))
    runs = np.concatenate(islands)
    kept = np.bincount(runs["source"], minlength=len(rows)) > 0
    if least_peak is not None:
        runs = np.concatenate([runs, *_islands_without_sources(found, model, level, least_peak)])
    return _kept(found, runs, kept & (peaks >= (least_peak or 0)))


def _islands_without_sources(
    found: Result, model: Cube | None, level: float | None, least_peak: float
) -> Iterator[np.ndarray]:
    """Outline the obvious peaks that pass thresh_pix, but that a physical test rejected.

    PyBDSF's mask has every island that passes its thresholds, whether or not a fit is accepted.
    Pipelines delete whatever is outside it, so a wrong rejection would cost them a bright source.
    """
    noise = found.noise
    for outcome in (Outcome.SIDELOBE, Outcome.EDGE):
        for xy, (_, y, x) in obvious_rejections(found, outcome, noise.beam):
            snr = _significance(noise, model, y, x)
            if len(flood(snr, xy, noise.beam, y, x, least_peak)):
                runs = flood(snr, xy, noise.beam, y, x, level or _USUAL_THRESH_ISL)
                runs["source"] = -1
                yield runs


def _significance(noise: ImageNoise, model: Cube | None, y: slice, x: slice) -> np.ndarray:
    if model is None:
        light = noise.cube.read((slice(0, 1), y, x))[0] - noise.background(y, x)
    else:
        light = np.nan_to_num(model.read((slice(None), y, x))).mean(axis=0)
    return light / noise.rms(y, x)


def _kept(found: Result, islands: np.ndarray, kept: np.ndarray) -> tuple[Result, np.ndarray]:
    """Keep some rows and their islands, and number them afresh."""
    islands = islands[np.append(kept, True)[islands["source"]]]
    islands["source"] = np.append(np.cumsum(kept), 0)[islands["source"]] - 1
    found = only_rows(found, found.ids[kept])
    search = replace(
        found.search, sources=found.sources, considered=found.considered, targets=None, reserve=None
    )
    return Result.of_image(search, found.run), islands
