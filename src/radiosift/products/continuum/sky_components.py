"""The components of a sky model, with the catalogue's fluxes and the clean mask's emission."""

import math

import numpy as np

from radiosift.continuum.measure.footprints import read_image
from radiosift.continuum.measure.lattices import on_lattices
from radiosift.continuum.runs import read_labels
from radiosift.core.gaussians import shape_axes
from radiosift.core.neighbours import split_by
from radiosift.core.quality import Quality
from radiosift.products.continuum.maps import GaussianModel
from radiosift.products.continuum.scaling import scaled_to_sources
from radiosift.products.findings import ImageFindings
from radiosift.products.significant import significant_rows

# A correction holds at least this share of its source's flux, which keeps their number down.
_LEAST_SHARE = 1e-4
_MOST_PIXELS = 2**20
_BEAM_PIX = 2.5


def sky_components(findings: ImageFindings) -> tuple[np.ndarray, np.ndarray]:
    """Give COMPONENT records by source, and the number of each, from 1.

    A fitted Gaussian has its number in the table of components. Where a source was measured from
    its pixels, its Gaussians miss some of it or hold too much, so corrections follow them.
    """
    rows, parts = findings.sources.rows, findings.sources.gaussians
    usable = np.isfinite(parts["x"] + parts["y"] + parts["integrated_flux"])
    usable &= significant_rows(findings)[parts["source"]]
    usable &= parts["flags"] & Quality.UPPER_LIMIT == 0
    summed = usable & (rows["flags"][parts["source"]] & Quality.FROM_PIXELS > 0)
    replaced = summed & (parts["flags"] & Quality.FROM_PIXELS > 0)
    others = GaussianModel(parts[~replaced], findings.noise.beam)
    added = [
        _corrections(findings, others, parts[own[replaced[own]]], parts[own[:1]])
        for own in split_by(np.flatnonzero(summed), parts["source"][summed])
        if len(own)
    ]
    # What is still missing is too faint to place, so it is shared out.
    components = np.concatenate([parts, *added])
    owners, fluxes = (components[name][len(parts) :] for name in ("source", "integrated_flux"))
    components[: len(parts)] = scaled_to_sources(
        rows, parts, np.bincount(owners, fluxes, len(rows))
    )
    chosen = np.append(np.flatnonzero(usable), np.arange(len(parts), len(components)))
    chosen = chosen[np.argsort(components["source"][chosen], kind="stable")]
    return components[chosen], chosen + 1


def _corrections(
    findings: ImageFindings, others: GaussianModel, loose: np.ndarray, first: np.ndarray
) -> np.ndarray:
    """Make COMPONENT records for what the `loose` Gaussians miss of the pixels that they describe.

    `others` are the Gaussians that are not part of any sum of pixels, and `first` is the source's
    brightest, whose other fields the corrections take.
    """
    noise, row = findings.noise, int(first["source"][0])
    model, box = GaussianModel(loose, noise.beam), findings.catalogue[row]
    xy, reach = model.shown.xy, model.shown.reach(np.log(100))
    low = np.vstack([xy - reach, [box["x_min"], box["y_min"]]]).min(axis=0)
    high = np.vstack([xy + reach, [box["x_max"], box["y_max"]]]).max(axis=0) + 1
    x, y = map(slice, *np.clip([low, high], 0, noise.cube.shape[:0:-1]).astype(int).tolist())

    def misfit(y: slice) -> np.ndarray:
        light = read_image(noise.cube, y, x) - noise.background(y, x) - others.read(y, x)
        inside = read_labels(findings.sources.runs, y, x) == row + 1
        return np.where(inside, np.nan_to_num(light), 0) - model.read(y, x)

    area = (x.stop - x.start) * (y.stop - y.start)
    finest = int(shape_axes(noise.beam)[1] / _BEAM_PIX)
    step = max(finest, math.ceil(math.sqrt(area / _MOST_PIXELS)), 1)
    height = step * max(_MOST_PIXELS // (x.stop - x.start) // step, 1)
    strips = (slice(top, min(top + height, y.stop)) for top in range(y.start, y.stop, height))
    picture = np.vstack([_binned(misfit(each), step) for each in strips])
    # A Gaussian that is narrower than a binned pixel could not be drawn.
    blur = max(_BEAM_PIX**2 - (shape_axes(noise.beam)[1] / step) ** 2, 0) * (step > max(finest, 1))
    beam = noise.beam / step**2 + blur * np.eye(2)
    gain = np.sqrt(np.linalg.det(beam * step**2) / np.linalg.det(noise.beam))
    least = _LEAST_SHARE * abs(findings.sources.rows["integrated_flux"][row])
    across, down, flux, width = on_lattices(picture, float(first["rms"][0]), beam, least / gain)

    rows = first.repeat(len(flux))
    rows["x"] = x.start + (across + 0.5) * step - 0.5
    rows["y"] = y.start + (down + 0.5) * step - 0.5
    rows["major"] = rows["minor"] = np.sqrt(width**2 + blur) * step
    rows["integrated_flux"], rows["angle"], rows["flags"] = flux * gain, 0, Quality.FROM_PIXELS
    return rows


def _binned(picture: np.ndarray, step: int) -> np.ndarray:
    for axis in (0, 1):
        picture = np.add.reduceat(picture, np.arange(0, picture.shape[axis], step), axis) / step
    return picture
