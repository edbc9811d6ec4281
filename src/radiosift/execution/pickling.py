"""Send work to another process. Cubes and models go as their paths, and are opened there once."""

import io
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from astropy.io import fits

from radiosift.core.cube import Store
from radiosift.errors import InputError
from radiosift.io.formats.stores import SectionStore
from radiosift.io.opening import open_cube, origin_of


def dumps(value: object) -> bytes:
    """A pickle, for a pipe or a cluster's own connections. It is never stored."""
    buffer = io.BytesIO()
    _PathPickler(buffer).dump(value)
    return buffer.getvalue()


class _PathPickler(cloudpickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        if origin := origin_of(item):
            path, stokes = origin
            status = path.stat()
            return _reopened, (path, stokes, status.st_size, status.st_mtime_ns)
        if isinstance(item, SectionStore):
            raise InputError(
                "Dask workers read the cube for themselves, and this one is in memory. "
                "Write it to a disk that they share, and give its path."
            )
        if isinstance(item, fits.Header | fits.BinTableHDU):
            # A cube keeps these only for writing copies of itself.
            return type(None), ()
        return super().reducer_override(item)


# Room for a cube, its noise map and its primary beam.
@lru_cache(3)
def _reopened(path: Path, stokes: str, size: int, changed_ns: int) -> Store:
    """The time of change only keeps a rewritten file from being taken for one that is open."""
    if not path.exists() or (path.is_file() and path.stat().st_size != size):
        raise InputError(f"A Dask worker cannot see {path}. Put it on a disk that they all share.")
    return open_cube(path, stokes=stokes).store
