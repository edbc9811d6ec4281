"""Read a map of the beam, as `--beam FILE` gives it."""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.wcs.utils import pixel_to_pixel
from scipy import ndimage

from radiosift.core.beam import Beam
from radiosift.core.beam_map import MOST_NODES, BeamMap, ellipses_at
from radiosift.core.cube import Cube
from radiosift.core.gaussians import determinants, in_beams, shape_axes, shape_matrices
from radiosift.errors import InputError
from radiosift.io.formats.memory import open_in_memory
from radiosift.io.notes import Caution
from radiosift.io.wcs.beams import WIDEST_BEAM_PIX
from radiosift.io.wcs.from_header import reading

# Along each side of the part of the file that is read.
_MOST_SAMPLES = 2 * MOST_NODES


def with_beam_map(cube: Cube, path: Path | fits.ImageHDU) -> Cube:
    """Give `cube` the beam whose major axis, minor axis and angle a FITS file has, in degrees.

    The cube's one `beam` becomes the widest that fits inside the beam everywhere. If its channels
    have their own beams, they keep their ratios.
    """
    if not isinstance(path, Path):
        with reading("The HDU", "FITS"):
            image = _three_planes([fits.ImageHDU(path.data, path.header)])
        return _with_planes(cube, replace(open_in_memory(image), name="The beam's map"))
    with ExitStack() as opened:
        with reading(path, "FITS"):
            image = _three_planes(opened.enter_context(fits.open(path, memmap=False)))
        return _with_planes(cube, replace(open_in_memory(image), name=path.name))


def _three_planes(hdus: fits.HDUList) -> fits.ImageHDU:
    """Programs name the axis of the planes as they please, so it is renamed for the reader."""
    image = next((each for each in hdus if each.is_image and each.shape), None)
    if image is None or math.prod(image.shape[:-2]) != 3:
        raise InputError(
            "is no map of the beam. That needs three planes: the major axis, the minor axis and "
            "the angle, all in degrees."
        )
    for axis, length in enumerate(image.shape[-3::-1], 3):
        image.header[f"CTYPE{axis}"] = "CHANNEL" if length > 1 else ""
    return image


def _with_planes(cube: Cube, planes: Cube) -> Cube:
    if not planes.has_sky:
        raise InputError(f"{planes.name} has no sky coordinates. Add them to its header.")
    sides = np.array(cube.shape[:0:-1])
    counts = sides.clip(2, MOST_NODES)
    step = (sides - 1).clip(1) / (counts - 1)
    x, y = np.meshgrid(*(np.arange(n) * each for n, each in zip(counts, step, strict=True)))
    places = np.stack(pixel_to_pixel(cube.sky, planes.sky, x, y), axis=-1)
    on_sky = np.isfinite(places).all(axis=-1)
    inside = np.all((places >= -1) & (places <= planes.shape[:0:-1]), axis=-1)
    if not inside.any():
        raise InputError(f"{planes.name} does not overlap {cube.name} on the sky. Check the file.")
    ellipses = np.full((*inside.shape, 2, 2), np.nan)
    ellipses[inside] = _read_ellipses(planes, places[inside])
    pixel_deg = np.sqrt(abs(np.linalg.det(cube.pixel_matrix)))
    if shape_axes(ellipses[inside])[0].min() > WIDEST_BEAM_PIX * pixel_deg:
        raise InputError(
            f"{planes.name} has beams of over {WIDEST_BEAM_PIX} pixels. Give its planes in degrees."
        )
    notes = [f"beam: varies across the field, as in {planes.name}; the one shown is the narrowest"]
    if (missed := np.mean(~inside[on_sky])) > 0:
        notes.append(Caution(f"beam: the map misses {missed:.0%} of the field; took the nearest"))

    # Any beam will do until the narrowest is known.
    beam = Beam.from_matrix(ellipses[inside][0])
    mapped = replace(cube, beam=beam, beam_map=BeamMap(cube.sky, step, _filled(ellipses)))
    narrowest = _inscribed(mapped.beam_pix_at(x[on_sky], y[on_sky]))
    beam = Beam.from_matrix(mapped.pixel_matrix @ narrowest @ mapped.pixel_matrix.T)
    areas = cube.channel_beam_area_deg2
    if areas is not None and cube.beam is not None:
        areas = areas * beam.area_deg2 / cube.beam.area_deg2
    return replace(mapped, beam=beam, channel_beam_area_deg2=areas, repairs=(*cube.repairs, *notes))


def _read_ellipses(planes: Cube, xy: np.ndarray) -> np.ndarray:
    """Interpolate as matrices, since angles wrap. Blank pixels take the nearest beam."""
    low = np.floor(xy.min(axis=0)).astype(int).clip(0, np.array(planes.shape[:0:-1]) - 1)
    high = np.minimum(np.ceil(xy.max(axis=0)).astype(int).clip(0) + 1, planes.shape[:0:-1])
    stride = -(-(high - low) // _MOST_SAMPLES)
    rows = [
        planes.read((slice(0, 3), slice(row, row + 1), slice(low[0], high[0])))[..., :: stride[0]]
        for row in range(low[1], high[1], stride[1])
    ]
    values = np.concatenate(rows, axis=1).astype(float)
    known = np.isfinite(values).all(axis=0) & (values[:2] > 0).all(axis=0)
    if not known.any():
        raise InputError(f"{planes.name} is blank wherever the image lies. Check the file.")
    major, minor, angle = np.where(known, values, np.nan)
    ellipses = shape_matrices({"major": major, "minor": minor, "angle": np.radians(angle)})
    return ellipses_at(_filled(ellipses), (xy - low) / stride)


def _filled(ellipses: np.ndarray) -> np.ndarray:
    blank = np.isnan(ellipses[..., 0, 0])
    return ellipses[*ndimage.distance_transform_edt(blank, None, False, True)]


def _inscribed(ellipses: np.ndarray) -> np.ndarray:
    """The largest ellipse of their mean shape that lies inside all of them."""
    shape = np.mean(ellipses / np.sqrt(determinants(ellipses))[:, None, None], axis=0)
    return shape * shape_axes(in_beams(ellipses, shape))[1].min() ** 2
