"""Arrange arrays so that they compress well, with no loss."""

from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

Entry = dict[str, Any]
"""What an outline says of an array: its "member" of the archive, its "dtype", and any "model"."""


class PlaneWriter:
    """Gathers the `members` of an archive. Each has the first byte of every item, then the second.

    A record that has the same first field as an earlier array's record, as a source's only Gaussian
    does, is stored as the bits in which it differs from that one.
    """

    def __init__(self) -> None:
        self.members: dict[str, np.ndarray] = {}
        self._models: dict[str, tuple[np.ndarray, str]] = {}

    def add(self, array: np.ndarray) -> Entry:
        """Keep an array of one dimension."""
        entry: Entry = {"dtype": dtype_to_descr(array.dtype)}
        stored, key = array, _key(array)
        if key in self._models:
            model, entry["model"] = self._models[key]
            rows = _rows_in(model[key], array[key])
            entry["rows"] = self.add(np.diff(rows, prepend=0))
            stored = _flipped(array, model, rows)
        entry["member"] = name = str(len(self.members))
        items = np.ascontiguousarray(stored).view(np.uint8).reshape(len(array), array.itemsize)
        self.members[name] = np.ascontiguousarray(items.T)
        if key:
            self._models[key] = array, name
        return entry


class PlaneReader:
    """Gives the arrays back. They must be asked for in the order in which they were added."""

    def __init__(self, members: Any) -> None:
        self._members, self._models = members, dict[str, np.ndarray]()

    def read(self, entry: Entry) -> np.ndarray:
        items = np.ascontiguousarray(self._members[entry["member"]].T)
        array = items.reshape(-1).view(descr_to_dtype(entry["dtype"]))
        if "model" in entry:
            rows = np.cumsum(self.read(entry["rows"]))
            array = _flipped(array, self._models[entry["model"]], rows)
        if _key(array):
            self._models[entry["member"]] = array
        return array


def _key(array: np.ndarray) -> str:
    """Name the first field, if it is a float and so can tell records apart."""
    names = array.dtype.names
    return names[0] if names and len(array) and array.dtype[0] == np.float64 else ""


def _rows_in(model: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give each value's place in `model`, or -1."""
    order = np.argsort(model)
    rows = order[np.searchsorted(model, values, sorter=order).clip(max=len(model) - 1)]
    return np.where(model[rows] == values, rows, -1)


def _flipped(records: np.ndarray, model: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Flip the bits of each float that are set in the model's. Doing so twice changes nothing."""
    records, matched = records.copy(), rows >= 0
    for name in {*(records.dtype.names or ())} & {*(model.dtype.names or ())}:
        if records.dtype[name] == model.dtype[name] == np.float64:
            records[name].view(np.uint64)[matched] ^= model[name].view(np.uint64)[rows[matched]]
    return records
