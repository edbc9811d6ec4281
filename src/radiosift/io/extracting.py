"""Write a cube, or part of it, as FITS."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from astropy.io import fits

from radiosift.errors import InputError
from radiosift.io.carrying import carried_beams, carried_header
from radiosift.io.destination import staged
from radiosift.io.opening import CubeLike, open_for_copying
from radiosift.io.region import parse_region
from radiosift.io.threads import thread_count
from radiosift.windows import Window

_SLAB_VOXELS = 2**21
_FITS_BLOCK = 2880


def extract(
    source: CubeLike,
    out: str | os.PathLike[str],
    *,
    region: str | None = None,
    discard: int = 0,
    layers: int | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: Callable[[str, int, int], None] | None = None,
) -> tuple[int, int, int]:
    """Write a float32 FITS cube, and return its (channel, y, x) shape.

    Parameters
    ----------
    source : path, HDU or Cube
    out : path
    region : str, optional
        Inclusive ranges, with pixels counted at full resolution: ``"x=0:499,z=10:20"``.
        Their bounding box is written.
    discard : int
        Halve the sky's sampling this many times.
    layers : int, optional
        Decode only the first quality layers.
    threads : int, optional
        All available cores by default.
    progress : callable, optional
        Called with a stage's name, its finished channels and its total.
    """
    out, workers = Path(out), thread_count(threads)
    if out.suffix.lower() not in (".fits", ".fit", ".fts"):
        raise InputError(f"{out} must end in .fits. For JPEG2000, use `radiosift compress`.")
    whole = open_for_copying(source)
    cube = whole.reduced(discard, layers)
    channels, *sky = parse_region(region, whole).window
    y, x = (slice(-(-part.start >> discard), -(-part.stop >> discard)) for part in sky)
    window: Window = (channels, y, x)
    count, rows, columns = (part.stop - part.start for part in window)
    if not rows * columns:
        raise InputError(f"--region {region} holds no pixel at --discard {discard}. Widen it.")
    header = carried_header(whole, window, discard)
    if discard or layers:
        header.add_history(f"radiosift extract: discard {discard}, layers {layers or 'all'}")
    step = max(_SLAB_VOXELS // (rows * columns), 1)
    slabs = [
        slice(z, min(z + step, channels.stop)) for z in range(channels.start, channels.stop, step)
    ]

    def read(slab: slice) -> np.ndarray:
        return cube.read((slab, y, x)).astype(">f4")

    with staged(out, source, overwrite) as partial:
        with partial.open("wb") as file, ThreadPoolExecutor(workers) as pool:
            file.write(header.tostring().encode("ascii"))
            for first in range(0, len(slabs), workers):
                batch = slabs[first : first + workers]
                for data in pool.map(read, batch):
                    file.write(data.data)
                if progress:
                    progress("extract", batch[-1].stop - channels.start, count)
            file.write(bytes(-4 * math.prod((count, rows, columns)) % _FITS_BLOCK))
        if (table := carried_beams(whole, channels)) is not None:
            fits.append(partial, table.data, table.header, verify=False)
    return count, rows, columns
