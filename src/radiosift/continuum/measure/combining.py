"""A source's position, flux and size, from those of its Gaussians."""

import numpy as np

from radiosift.continuum.records import COMPONENT, MODEL_ERROR, SOURCE, UNKNOWN_ANGLE
from radiosift.core.gaussians import profile, shape_axes, shape_matrices
from radiosift.core.quality import Quality
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.models.continuum_layout import Kind

_SHARED = [name for name in SOURCE.names or () if name in (COMPONENT.names or ())]
_NO_PATCHES = np.zeros(0, COMPONENT)


def combine(
    components: np.ndarray, count: int, beam: np.ndarray, patches: np.ndarray = _NO_PATCHES
) -> np.ndarray:
    """Make the records.SOURCE rows 0 to `count` - 1 from the components that name them.

    `patches` are components that were summed from pixels. They give a source its flux, position
    and shape in place of the Gaussians that are flagged FROM_PIXELS.
    """
    sources = _summed(components, count, beam)
    if len(patches):
        kept = components[components["flags"] & Quality.FROM_PIXELS == 0]
        rows = np.unique(patches["source"])
        parts = np.concatenate([kept[np.isin(kept["source"], rows)], patches])
        parts["source"] = np.searchsorted(rows, parts["source"])
        measured = _summed(parts, len(rows), beam)
        alone = MODEL_ERROR * measured["integrated_flux"] * (measured["components"] == 1)
        measured["integrated_flux_err"] = np.hypot(measured["integrated_flux_err"], alone)
        for name in ("fitted_flux", "peak", "rms", "probability", "flags", "components", "kind"):
            measured[name] = sources[name][rows]
        measured["snr"] = np.maximum(measured["snr"], sources["snr"][rows])
        measured["flags"] |= Quality.FROM_PIXELS
        sources[rows] = measured
    return sources


def _summed(components: np.ndarray, count: int, beam: np.ndarray) -> np.ndarray:
    parts = components[np.lexsort((-np.abs(components["peak"]), components["source"]))]
    owner = parts["source"]
    sources = np.zeros(count, SOURCE)
    sources[_SHARED] = parts[np.searchsorted(owner, np.arange(count))][_SHARED]
    sources["components"], sources["extent"] = np.bincount(owner, minlength=count), sources["major"]
    sources["association"] = np.nan
    several = sources["components"] > 1
    if several.any():
        sources[several] = _merged(sources[several], parts[several[owner]], beam)
    return sources


def _merged(sources: np.ndarray, parts: np.ndarray, beam: np.ndarray) -> np.ndarray:
    owner = np.repeat(np.arange(len(sources)), sources["components"])
    starts = np.searchsorted(owner, np.arange(len(sources)))

    def summed(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts)

    total = summed(parts["integrated_flux"])
    share = parts["integrated_flux"] / total[owner]
    # Blended Gaussians trade flux, so their errors are far larger than that of their sum.
    alone = np.abs(parts["integrated_flux"]) / parts["snr"] * np.where(parts["major"] > 0, 1.6, 1)
    noise2 = np.minimum(parts["integrated_flux_err"], alone) ** 2
    sources["integrated_flux"], sources["fitted_flux"] = total, summed(parts["fitted_flux"])
    sources["integrated_flux_err"] = np.sqrt(summed(noise2) + (MODEL_ERROR * total) ** 2)
    for axis in "xy":
        sources[axis] = summed(share * parts[axis])
        lever2 = (parts[axis] - sources[axis][owner]) ** 2
        sources[f"{axis}_err"] = np.sqrt(
            summed((share * parts[f"{axis}_err"]) ** 2) + summed(lever2 * noise2) / total**2
        )
    offset = np.column_stack([parts[axis] - sources[axis][owner] for axis in "xy"])
    shapes = shape_matrices(parts)
    # The model's value at the middle of its brightest Gaussian.
    sources["peak"] = summed(parts["peak"] * profile(offset - offset[starts][owner], shapes + beam))
    moments = shapes + FWHM_PER_SIGMA**2 * offset[:, :, None] * offset[:, None]
    sources["major"], sources["minor"], sources["angle"] = shape_axes(
        summed(share[:, None, None] * moments)
    )
    place_err = np.hypot(sources["x_err"], sources["y_err"])
    for axis in ("major", "minor"):
        own = np.sqrt(summed((share * parts[f"{axis}_err"]) ** 2))
        sources[f"{axis}_err"] = np.hypot(own, place_err) if axis == "major" else own
    gap = np.maximum(sources["major"] - sources["minor"], 1e-9)
    sources["angle_err"] = np.minimum(sources["major_err"] / gap, UNKNOWN_ANGLE)
    along = np.column_stack([np.cos(sources["angle"]), np.sin(sources["angle"])])[owner]
    place, half = (
        np.vecdot(offset, along),
        np.sqrt(np.vecdot(along, (shapes @ along[..., None])[..., 0]).clip(0)) / 2,
    )
    sources["extent"] = np.maximum.reduceat(place + half, starts) - np.minimum.reduceat(
        place - half, starts
    )
    sources["snr"], sources["kind"] = np.sqrt(summed(parts["snr"] ** 2)), Kind.EXTENDED
    sources["flags"] = np.bitwise_or.reduceat(parts["flags"], starts) & ~int(Quality.UNRESOLVED)
    return sources
