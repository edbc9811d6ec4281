"""Plain values as bytes, without pickles: a JSON outline, followed by the arrays that it names.

Plain values are None, numbers, text, slices, NumPy arrays, and lists, tuples, dicts and radiosift's
own dataclasses, named tuples and enums of those.
"""

import dataclasses
import enum
import hashlib
import json
import math
import sys
import zlib
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

FORMAT_VERSION = 1

_MAGIC = b"radiosift task %d\n" % FORMAT_VERSION
_CHECKSUM_BYTES = 4
_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "dict": dict}
_OTHERS: dict[str, Any] = {"slice": slice, "float64": np.float64}


def serialise(value: object, left_out: tuple[type, ...] = ()) -> bytes:
    """Instances of the types in `left_out` are stored as None."""
    arrays: list[bytes] = []

    def outline(item: Any) -> Any:
        kind: Any = type(item)
        if item is None or kind in (float, int, str, bool):
            return item
        if kind is np.float64:
            return ["float64", float(item)]
        if kind is np.ndarray or isinstance(item, np.generic):
            if item.dtype.hasobject:
                raise TypeError("An array of Python objects cannot be saved.")
            arrays.append(item.tobytes())
            return ["array", dtype_to_descr(item.dtype), item.shape, kind is np.ndarray]
        if kind in (list, tuple):
            return [kind.__name__, *map(outline, item)]
        if kind is dict:
            return ["dict", *map(outline, item.items())]
        if kind is slice:
            return ["slice", *map(outline, (item.start, item.stop, item.step))]
        if isinstance(item, left_out):
            return None
        if not _is_record(kind):
            raise TypeError(f"A {kind.__name__} cannot be saved. Use arrays and dataclasses.")
        if isinstance(item, enum.Enum):
            item = [item.value]
        elif not isinstance(item, tuple):
            item = [getattr(item, name) for name in _field_names(kind)]
        return [f"{kind.__module__}:{kind.__name__}", *map(outline, item)]

    body = b"".join([json.dumps(outline(value), separators=(",", ":")).encode(), b"\n", *arrays])
    return _MAGIC + zlib.crc32(body).to_bytes(_CHECKSUM_BYTES) + body


def deserialise(packed: bytes) -> Any:
    """Raises ValueError for bytes that are damaged, or from another version."""
    start = len(_MAGIC) + _CHECKSUM_BYTES
    checksum = zlib.crc32(memoryview(packed)[start:]).to_bytes(_CHECKSUM_BYTES)
    if packed[:start] != _MAGIC + checksum:
        raise ValueError("damaged, or of another version")
    offset = packed.index(b"\n", start) + 1

    def build(node: Any) -> Any:
        nonlocal offset
        if not isinstance(node, list):
            return node
        tag, *parts = node
        if tag == "array":
            array = np.frombuffer(packed, descr_to_dtype(parts[0]), math.prod(parts[1]), offset)
            offset += array.nbytes
            return array.reshape(parts[1]).copy() if parts[2] else array.copy()[0]
        values = list(map(build, parts))
        if tag in _CONTAINERS:
            return _CONTAINERS[tag](values)
        return _OTHERS[tag](*values) if tag in _OTHERS else _record(tag, values)

    try:
        return build(json.loads(packed[start:offset]))
    except (TypeError, IndexError, AttributeError) as error:
        raise ValueError(f"of another version ({error})") from None


def digest(value: object, left_out: tuple[type, ...] = ()) -> str:
    return hashlib.sha256(serialise(value, left_out)).hexdigest()[:32]


@cache
def _field_names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


@cache
def _is_record(kind: type) -> bool:
    return kind.__module__.startswith("radiosift.") and (
        dataclasses.is_dataclass(kind) or hasattr(kind, "_fields") or issubclass(kind, enum.Enum)
    )


def _record(tag: str, values: list[Any]) -> Any:
    """A file names only types that are already imported, and never runs code of its choosing."""
    module, _, name = tag.partition(":")
    kind: Any = vars(sys.modules[module]).get(name) if module in sys.modules else None
    if not (isinstance(kind, type) and _is_record(kind)):
        raise ValueError(f"{tag} is not one of radiosift's types")
    if not dataclasses.is_dataclass(kind):
        return kind(*values)
    record = object.__new__(kind)
    for field, value in zip(_field_names(kind), values, strict=True):
        object.__setattr__(record, field, value)
    return record
