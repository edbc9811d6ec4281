"""measurements.npz: a search as it was before any product was made of it, without its pixels."""

import copy
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from astropy.table import QTable

from radiosift.io.archive import is_record_type, read_archive, write_archive
from radiosift.io.input_stores import InputStore, StoredInput
from radiosift.io.opening import CubeLike, file_of
from radiosift.io.tables.writing import plain_values
from radiosift.models.runtime import Model

FORMAT_VERSION = 1

# Products need neither the network nor a method's own pictures.
_LEFT_OUT = (Model, partial)
# Attributes that only save time or count it, and what is stored in their place.
_PASSING: dict[str, Any] = {"_last": None, "seconds": {}}


@dataclass(frozen=True)
class Measurements:
    """A `CubeSearch` or an `ImageSearch`, and the `ids` of those of its rows that were kept.

    `digest` is the `catalogue_digest` of the catalogue.ecsv that was written beside them.
    """

    search: Any
    ids: np.ndarray
    digest: str | None = None

    def write(self, file: IO[bytes], run: dict[str, Any], with_pixels: bool = False) -> None:
        """Inputs go as their paths. Those that were in memory go only `with_pixels`."""
        stand_in = partial(_stand_in, run, with_pixels)
        write_archive(file, vars(self), FORMAT_VERSION, stand_in)

    @classmethod
    def read(cls, file: IO[bytes], places_of: Callable[[StoredInput], list[CubeLike]]) -> Self:
        """`places_of` says where each input may now be."""

        def restored(record: Any) -> Any:
            return record.store(places_of(record)) if type(record) is StoredInput else record

        return cls(**read_archive(file, FORMAT_VERSION, restored))


def catalogue_digest(catalogue: QTable, path: Path) -> str | None:
    """Hash a table and a file. While both stay as they were written, the file need not be read."""
    if not path.exists():
        return None
    digest = hashlib.sha256(path.read_bytes())
    digest.update(repr(catalogue.meta).encode(errors="replace"))
    for name, column in catalogue.columns.items():
        digest.update(f"{name} {column.info.unit}".encode(errors="replace"))
        if isinstance(column, np.ndarray) and column.ndim == 1:
            digest.update(plain_values(column).tobytes())
    return digest.hexdigest()


def _stand_in(run: dict[str, Any], with_pixels: bool, item: Any) -> Any:
    if isinstance(item, _LEFT_OUT):
        return None
    if isinstance(item, InputStore):
        return _stored_again(item, run, with_pixels)
    if _is_input(item):
        return StoredInput.of(item, run, with_pixels)
    held = getattr(item, "__dict__", {})
    if stale := {name: _PASSING[name] for name in _PASSING if held.get(name)}:
        vars(item := copy.copy(item)).update(stale)
    return item


def _stored_again(store: InputStore, run: dict[str, Any], with_pixels: bool) -> StoredInput:
    stored, places = store.stored, store.places
    if with_pixels and any(not isinstance(each, Path) for each in places[:1]):
        return StoredInput.of(store, run, with_pixels)
    path = next((each for each in places if isinstance(each, Path) and each.exists()), stored.path)
    return replace(stored, path=path, pixels=stored.pixels if with_pixels else None)


def _is_input(item: Any) -> bool:
    """Say whether this is a store that holds pixels itself, and does not take them from another."""
    if not (hasattr(item, "read") and hasattr(item, "shape")):
        return False
    kind = type(item)
    return bool(file_of(item)) or ".io.formats." in kind.__module__ or not is_record_type(kind)
