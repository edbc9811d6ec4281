"""Cubes that the caller already holds. Their pixels are neither copied nor changed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from astropy import units as u
from astropy.io import fits

from radiosift.core.cube import Cube
from radiosift.errors import InputError
from radiosift.io.formats.fits import hdu_name, hdu_sections, header_samples, is_raw
from radiosift.io.notes import other_images
from radiosift.io.wcs.axes import NO_IMAGE, Index
from radiosift.io.wcs.beams import beam_table
from radiosift.io.wcs.from_header import VISIBILITIES, cube_from_sections, reading, set_shape


class SpectralCubeLike(Protocol):
    def with_fill_value(self, fill_value: float) -> Any: ...


InMemory: TypeAlias = (
    fits.PrimaryHDU
    | fits.ImageHDU
    | fits.HDUList
    | tuple[np.ndarray, fits.Header | Mapping[str, Any]]
    | SpectralCubeLike
)


def open_in_memory(source: InMemory) -> Cube:
    if isinstance(source, fits.HDUList | fits.PrimaryHDU | fits.ImageHDU):
        with reading("The HDU", "FITS"):
            return _from_hdus(list(source) if isinstance(source, fits.HDUList) else [source])
    if isinstance(source, tuple) and len(source) == 2 and hasattr(source[0], "dtype"):
        with reading("The array", "FITS"):
            return _from_array(source[0], fits.Header(source[1], copy=True), None)
    # By name, so that spectral_cube is never imported for a caller who does not use it.
    if any(kind.__module__.startswith("spectral_cube.") for kind in type(source).__mro__):
        with reading("The SpectralCube", "FITS"):
            return _from_spectral_cube(source)
    raise InputError(
        f"Cannot read a {type(source).__name__}: give a path, an HDU, an (array, header) pair, "
        "a SpectralCube or a Cube."
    )


def _from_hdus(hdus: list[Any]) -> Cube:
    if hdus and hdus[0].header.get("GROUPS") is True:
        raise InputError(VISIBILITIES)
    images = {n: each for n, each in enumerate(hdus) if each.is_image and len(each.shape) >= 2}
    if not images:
        raise InputError(NO_IMAGE)
    hdu, (taken, *others) = images[min(images)], (hdu_name(n, hdus[n].header) for n in images)
    notes = other_images(taken, others, "give the HDU that you want")
    table = next((each for each in hdus if each.name == "BEAMS"), None)
    header = hdu.header.copy()
    # Asking for `data` would decode a scaled or compressed image whole; a plain one is mapped.
    coded = isinstance(hdu, fits.CompImageHDU) or any(key in header for key in ("BSCALE", "BLANK"))
    if coded and hdu.fileinfo() and "data" not in vars(hdu):
        fetch, samples = hdu_sections(hdu)
        return cube_from_sections(
            fetch, header, name="cube", samples=samples, beam_table=table, notes=notes
        )
    cube = _from_array(hdu.data, header, table)
    return replace(cube, repairs=(*notes, *cube.repairs))


def _from_array(array: np.ndarray, header: fits.Header, table: fits.BinTableHDU | None) -> Cube:
    if array.dtype.kind not in "iuf":
        raise InputError(f"holds {array.dtype} values. Give real numbers.")
    set_shape(header, array.shape)
    if array.dtype.kind != "f":
        header["BITPIX"] = 8 * array.dtype.itemsize
    if isinstance(array, u.Quantity):
        header["BUNIT"], array = str(array.unit), array.value
    samples = header_samples(header, already_scaled=not is_raw(array.dtype))

    def fetch(index: Index) -> np.ndarray:
        part = array[index]
        return np.ma.filled(part.astype(float), np.nan) if np.ma.isMA(part) else np.asarray(part)

    return cube_from_sections(fetch, header, name="cube", samples=samples, beam_table=table)


def _from_spectral_cube(given: Any) -> Cube:
    if hasattr(given, "stokes_data"):
        if "I" not in given.components:
            raise InputError("has no Stokes I. Give the component that you want.")
        given = given.I
    cube, table = given.with_fill_value(np.nan), None
    header = cube.header.copy()
    set_shape(header, cube.shape)
    if (beams := getattr(cube, "unmasked_beams", None)) is not None:
        widths = (each.to_value(u.arcsec) for each in (beams.major, beams.minor))
        table = beam_table(next(widths), next(widths), beams.pa.to_value(u.deg))
    return cube_from_sections(
        lambda index: np.asarray(cube.unitless_filled_data[index]),
        header,
        name="cube",
        beam_table=table,
    )
