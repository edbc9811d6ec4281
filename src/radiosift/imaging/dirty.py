"""Make a dirty image or cube from a file of visibilities."""

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
from astropy import units as u

from radiosift.core.beam import Beam
from radiosift.core.threads import thread_count
from radiosift.errors import InputError, MissingExtraError, import_extra
from radiosift.imaging.coverage import BEAM_SIZE, LARGEST_SIZE, SMALLEST_SIZE, Coverage
from radiosift.imaging.fits_file import open_fits_file
from radiosift.imaging.gridding import SkyGrid
from radiosift.imaging.measurement_set import open_measurement_set
from radiosift.imaging.selection import SelectedVisibilities, Selection
from radiosift.imaging.visibilities import Observation
from radiosift.imaging.writing import dirty_header, write_planes
from radiosift.io.destination import check_fits_name, staged

CAVEAT = "This is a dirty image: radiosift does not calibrate or deconvolve."

_SLAB_PIXELS = 2**24
# With more channels at a time, a chunk has too few rows to be worth each plane's transforms.
_SLAB_PLANES = 16


@dataclass(frozen=True, kw_only=True)
class Imaged:
    """What was written.

    Attributes
    ----------
    shape : tuple
        (channel, y, x).
    beam : Beam
        The median over channels.
    samples : int
        The Stokes I visibilities that were used.
    notes : tuple of str
        What was assumed or left out.
    """

    shape: tuple[int, int, int]
    pixel_arcsec: float
    beam: Beam
    samples: int
    notes: tuple[str, ...]


def image(
    visibilities: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    field: str | int | None = None,
    band: int | None = None,
    channels: str | slice | None = None,
    mode: Literal["line", "continuum"] | None = None,
    pixel: str | float | u.Quantity | None = None,
    size: int | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: Callable[[str, int, int], None] | None = None,
) -> Imaged:
    """Write a naturally weighted Stokes I dirty image or cube. Nothing is calibrated or cleaned.

    Parameters
    ----------
    visibilities : path
        A MeasurementSet, UVFITS or FITS-IDI file.
    out : path
        The FITS file to write, in Jy/beam.
    field : str or int, optional
        A name or number, where there are several.
    band : int, optional
        One spectral window or IF, counted from zero. All by default.
    channels : str or slice, optional
        A zero-based range in each band: ``"100:199"``, which is inclusive, or ``slice(100, 200)``.
    mode : {"line", "continuum"}, optional
        A cube or one image. By default, a cube if channels are at most 200 km/s wide.
    pixel : str, float or Quantity, optional
        An angle; arcseconds if it has no unit. About a quarter of the beam by default.
    size : int, optional
        Pixels along a side. By default, enough for the primary beam, within limits.
    threads : int, optional
        All available cores by default.
    overwrite : bool
        Replace an existing file.
    progress : callable, optional
        Called with a stage's name, its finished planes and its total.
    """
    path, out, workers = Path(visibilities), Path(out), thread_count(threads)
    pixel_rad = None if pixel is None else _pixel_rad(pixel)
    check_fits_name(out)
    if size is not None and not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        raise InputError(f"--size must be from {SMALLEST_SIZE} to {LARGEST_SIZE}, not {size}.")
    if mode not in (None, "line", "continuum"):
        raise InputError(f"--mode must be line or continuum, not {mode!r}.")
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    import_extra("finufft", "image", "Imaging")
    with staged(out, overwrite, path) as partial:
        try:
            with _open(path) as observation:
                selection = Selection.choose(observation, field, band, channels, mode)
                coverage = Coverage.measure(selection)
                notes = [CAVEAT, *observation.notes]
                grid = coverage.grid(selection, pixel_rad, size, notes)
                _check_space(partial.parent, 4 * selection.count * grid.size**2)
                planes = _planes(selection, coverage, grid, workers, progress)
                beam, blank = write_planes(partial, dirty_header(selection, grid, notes), planes)
        except MissingExtraError:
            raise
        except InputError as error:
            raise InputError(f"{path} cannot be imaged: {error}") from None
    if blank:
        notes.append(f"Channels left blank for lack of data: {blank}.")
    return Imaged(
        shape=(selection.count, grid.size, grid.size),
        pixel_arcsec=float(np.degrees(grid.pixel_rad) * 3600),
        beam=beam,
        samples=coverage.samples,
        notes=tuple(notes),
    )


def _open(path: Path) -> AbstractContextManager[Observation]:
    if (path / "table.dat").is_file():
        return open_measurement_set(path)
    if path.is_file():
        with path.open("rb") as file:
            if file.read(9) == b"SIMPLE  =":
                return open_fits_file(path)
    raise InputError(
        "it is not a MeasurementSet, UVFITS or FITS-IDI file. Unpack it if it is compressed, "
        "or export it to one of those."
    )


def _pixel_rad(pixel: str | float | u.Quantity) -> float:
    try:
        angle = u.Quantity(pixel)
        value = (angle * u.arcsec if angle.unit == u.one else angle).to_value(u.rad)
    except (TypeError, ValueError):
        value = np.nan
    if not 1e-15 < value < 1:
        raise InputError(f"--pixel must be a small angle, such as 5arcsec, not {pixel!r}.")
    return float(value)


def _check_space(folder: Path, needed: int) -> None:
    if needed > shutil.disk_usage(folder).free:
        raise InputError(
            f"the disk has no room for {needed / 1e9:.3g} GB. Give --channels or a smaller --size."
        )


def _planes(
    selection: Selection,
    coverage: Coverage,
    grid: SkyGrid,
    threads: int,
    progress: Callable[[str, int, int], None] | None,
) -> Iterator[tuple[np.ndarray, Beam | None]]:
    """Each plane in Jy/beam, with its beam. One that has no beam is blank."""
    step = min(max(_SLAB_PIXELS // grid.size**2, 1), _SLAB_PLANES)
    # A plane to each thread beats sharing out each small transform.
    together = min(threads, step, selection.count)

    def transformed(
        item: tuple[int, SelectedVisibilities],
    ) -> tuple[int, np.ndarray, np.ndarray, float]:
        (plane, samples), share = item, threads // together
        total, beam = grid.weighted_sum(samples, share), coverage.weighted_beam(samples, share)
        return plane, total, beam, samples.weights.sum()

    for first in range(0, selection.count, step):
        slab = range(first, min(first + step, selection.count))
        sums = np.zeros((len(slab), grid.size, grid.size))
        beams, weights = np.zeros((len(slab), BEAM_SIZE, BEAM_SIZE)), np.zeros(len(slab))
        waiting = selection.samples(slab)
        with ThreadPoolExecutor(together) as pool:
            while batch := list(islice(waiting, together)):
                for plane, total, dirty_beam, weight in pool.map(transformed, batch):
                    sums[plane - first] += total
                    beams[plane - first] += dirty_beam
                    weights[plane - first] += weight
        for total, dirty_beam, weight in zip(sums, beams, weights, strict=True):
            beam = coverage.fit_beam(dirty_beam)
            total[grid.beyond_horizon] = np.nan
            yield total / (weight if beam else np.nan), beam
        if progress:
            progress("image", slab.stop, selection.count)
