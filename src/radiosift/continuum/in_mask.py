"""`--mask` for images: a row for each label, in place of the blind catalogue."""

from dataclasses import replace

import numpy as np

from radiosift.continuum.measure.combining import combine
from radiosift.continuum.measure.label_sums import LabelSums
from radiosift.continuum.measure.sources import ImageSources, measure_sources
from radiosift.continuum.noise.maps import ImageNoise
from radiosift.continuum.records import MODEL_ERROR
from radiosift.continuum.runs import RUN
from radiosift.core.labels import LABEL_RUN, Labels
from radiosift.core.neighbours import ranges
from radiosift.core.outcomes import OBVIOUS_SNR
from radiosift.core.quality import Quality
from radiosift.models.continuum_layout import Kind

# Gaussians account for a label's pixels if their light is within this many errors of the sum.
_AGREEMENT = 2.0
# A mask that holds less than this share of an extended Gaussian was meant to cut it.
_HELD_SHARE = 0.8


def labels_of(found: ImageSources, shape: tuple[int, int, int]) -> Labels:
    """Give the mask of an image's sources, which are numbered from 1."""
    runs = np.zeros(len(found.runs), LABEL_RUN)
    for name in ("y", "x", "length"):
        runs[name] = found.runs[name]
    runs["label"] = found.runs["source"] + 1
    return Labels.joined(shape, [runs])


def centres_of(rows: np.ndarray) -> np.ndarray:
    """Give the (x, y, z) of sources or components, which are all in channel zero."""
    return np.column_stack([rows["x"], rows["y"], np.zeros(len(rows))])


def measure_labels(
    labels: Labels, same: np.ndarray, found: ImageSources, noise: ImageNoise
) -> tuple[ImageSources, np.ndarray]:
    """Give a source for each label, and the plain sum with its error, shape (2, label).

    A label that is the `same` as a row of what was `found`, and not -1, keeps that row. Any other
    gets the Gaussians that are centred in it, and is measured by those or else by its pixels.
    """
    count, groups, kept = len(same), labels.groups(), same >= 0
    sums = LabelSums.gather(labels, found.gaussians, noise)
    parts = found.gaussians[~np.isin(found.gaussians["source"], same[kept])]
    parts["source"] = labels.rows_at(centres_of(parts))
    parts = parts[(parts["source"] >= 0) & ~np.append(kept, [True])[parts["source"]]]
    # Light that spills into a neighbour which is summed would be counted twice.
    summed = ~kept & np.isin(groups, groups[~kept & ~_are_accounted_for(parts, sums)])
    patches = sums.as_components()
    fitted = np.bincount(parts["source"], minlength=count) > 0
    parts = np.concatenate([parts, patches[~fitted]])
    parts["flags"] |= (summed[parts["source"]] * Quality.FROM_PIXELS).astype(np.int32)
    parts["patch"] = -1

    rows = combine(parts, count, noise.beam, patches[summed])
    rows["association"], rows["fitted_flux"][~fitted] = np.nan, np.nan
    rows["probability"] = np.where(patches["snr"] >= OBVIOUS_SNR, 1, np.nan)
    np.fmax.at(rows["probability"], parts["source"], parts["probability"])
    for name in ("snr", "peak", "kind", "flags"):
        rows[name][summed] = patches[name][summed]
    rows["flags"] |= (np.bincount(groups)[groups] > 1) * np.int32(Quality.BLENDED)
    rows[kept] = found.rows[same[kept]]

    owners = found.gaussians["source"]
    row, taken = ranges(*np.searchsorted(owners, [same[kept], same[kept] + 1]))
    own = found.gaussians[taken]
    own["source"] = np.flatnonzero(kept)[row]
    parts = np.concatenate([parts[~kept[parts["source"]]], own])
    measured = measure_sources(rows, parts, noise)
    runs = np.empty(len(labels.runs), RUN)
    for name in ("y", "x", "length"):
        runs[name] = labels.runs[name]
    runs["source"] = labels.rows
    flood_flux = np.where(summed, np.nan, measured.flood_flux)
    flood_flux[:, kept] = found.flood_flux[:, same[kept]]
    islands = groups[measured.gaussians["source"]]
    measured = replace(measured, runs=runs, flood_flux=flood_flux, islands=islands)
    return measured, np.array([sums.plain, sums.error])


def _are_accounted_for(parts: np.ndarray, sums: LabelSums) -> np.ndarray:
    """Say which labels their own Gaussians measure better than a sum, which lacks the wings."""

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(parts["source"], values, len(sums.flux))

    flux = total(parts["integrated_flux"])
    fitted = (flux != 0) & (total(parts["flags"] & Quality.FROM_PIXELS) == 0)
    held = (total(parts["kind"] == Kind.EXTENDED) == 0) | (
        abs(sums.model) > _HELD_SHARE * abs(flux)
    )
    error = np.hypot(sums.error, MODEL_ERROR * flux)
    # The model has the light of all the Gaussians, so one that is centred outside may fill a label.
    own = abs(sums.model) - abs(flux) < _AGREEMENT * error
    return fitted & held & own & (abs(sums.flux - sums.model) < _AGREEMENT * error)
