"""Tables that follow one another, as one table."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import Column, MaskedColumn, QTable, Table
from astropy.table.serialize import represent_mixins_as_columns
from astropy.utils.masked import Masked

from radiosift.errors import InputError

_ATTRIBUTES = ("description", "format", "meta")


def as_plain_table(table: Table) -> Table:
    """Give a table of plain columns and text, in which coordinates and times are numbers."""
    plain = Table(represent_mixins_as_columns(table, exclude_classes=(u.Quantity,)), copy=False)
    plain.meta = {key: each for key, each in table.meta.items() if key != "__serialized_columns__"}
    for name, values in list(plain.columns.items()):
        if values.dtype.kind == "S":
            text = np.char.decode(np.asarray(values), "utf-8", "replace")
            plain[name] = like(values, text, np.ma.getmaskarray(values))
    return plain


def like(model: Any, values: np.ndarray, missing: np.ndarray) -> Column:
    """Make a column that has the unit and the description of `model`."""
    info = {key: getattr(model.info, key) for key in ("unit", *_ATTRIBUTES)}
    if missing.any():
        return MaskedColumn(values, mask=missing, copy=False, **info)
    return Column(values, copy=False, **info)


def stack_tables(tables: Iterable[Table]) -> QTable:
    """Join rows, masking columns that a table lacks. The first gives the units and metadata.

    astropy's `vstack` needs twice the memory, and refuses numbers that are followed by text.
    """
    pieces: dict[str, list[tuple[int, Column]]] = {}
    count, meta = 0, None
    for table in map(as_plain_table, tables):
        meta = table.meta if meta is None else meta
        for name, values in table.columns.items():
            earlier = pieces.setdefault(name, [])
            earlier.append((count, _in_unit(values, earlier[0][1].unit) if earlier else values))
        count += len(table)
    del table
    columns = {name: _joined(pieces.pop(name), count) for name in list(pieces)}
    return as_quantities(columns, meta)


def _in_unit(values: Column, unit: u.UnitBase | None) -> Column:
    if values.unit == unit or values.dtype.kind not in "iuf":
        return values
    if None in (unit, values.unit) or not values.unit.is_equivalent(unit):
        raise InputError(
            f"Column {values.name!r} is in '{unit or ''}' in one table and in "
            f"'{values.unit or ''}' in another. Give it one unit."
        )
    return like(values, values.unit.to(unit, np.asarray(values)), np.ma.getmaskarray(values))


def _joined(pieces: list[tuple[int, Column]], count: int) -> Column:
    model = pieces[0][1]
    # An empty or wholly blank piece says nothing of the type.
    telling = [each for _, each in pieces if not np.ma.getmaskarray(each).all()] or [model]
    dtype = np.result_type(*{each.dtype for each in telling})
    shape = (count, *model.shape[1:])
    values, missing = np.zeros(shape, dtype), np.ones(shape, bool)
    for start, each in pieces:
        if not (mask := np.ma.getmaskarray(each)).all():
            values[start : start + len(each)], missing[start : start + len(each)] = each, mask
    return like(model, values, missing)


def as_quantities(columns: dict[str, Column], meta: Any) -> QTable:
    """Make a QTable of these columns, without the copies that its constructor would make."""
    table = QTable(meta=meta)
    for name, values in columns.items():
        if values.unit is not None and values.dtype.kind == "f":
            quantity = u.Quantity(np.asarray(values), values.unit, copy=False, subok=True)
            missing = np.ma.getmaskarray(values)
            quantity = Masked(quantity, mask=missing) if missing.any() else quantity
            for key in _ATTRIBUTES:
                setattr(quantity.info, key, getattr(values, key))
            values = quantity
        table.add_column(values, name=name, copy=False)
    return table
