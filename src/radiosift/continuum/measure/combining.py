"""A source's position, flux and size, from those of its Gaussians."""

import numpy as np

from radiosift.continuum.records import SOURCE
from radiosift.core.gaussians import profile, shape_axes, shape_matrices
from radiosift.core.quality import Quality
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.models.continuum_layout import Kind

# What a few Gaussians miss of, or add to, a source of another shape.
_MODEL_ERROR = 0.03
_SHARED = [name for name in SOURCE.names or () if name not in ("components", "extent")]


def combine(components: np.ndarray, count: int, beam: np.ndarray) -> np.ndarray:
    """The records.SOURCE rows 0 to `count` - 1 of components that name them."""
    parts = components[components["source"] >= 0]
    parts = parts[np.lexsort((-np.abs(parts["peak"]), parts["source"]))]
    owner = parts["source"]
    first = np.searchsorted(owner, np.arange(count))
    sources = np.zeros(count, SOURCE)
    sources[_SHARED] = parts[first][_SHARED]
    sources["components"], sources["extent"] = np.bincount(owner, minlength=count), sources["major"]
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
    sources["integrated_flux"] = total
    sources["integrated_flux_err"] = np.sqrt(summed(noise2) + (_MODEL_ERROR * total) ** 2)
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
    sources["angle_err"] = np.minimum(sources["major_err"] / gap, 0.34 * np.pi)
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
