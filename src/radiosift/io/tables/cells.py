"""Numbers and angles as people and spreadsheets write them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from astropy.table import Column, MaskedColumn

BLANKS = frozenset(["", "-", "--", "---", "...", "nan", "na", "n/a", "#n/a", "null", "none"])

_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"})
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}'\s]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eEdD][+-]?\d+)?|[+-]?(?i:inf)"
    )
    for mark, other in (".,", ",.")
}
_FIELD = r"(\d+(?:[.,]\d*)?)"
_SEXAGESIMAL = re.compile(
    rf"([+-]?)\s*{_FIELD}\s*([hd°º]|:|\s)\s*(?:{_FIELD}(?:\s*[m'\u2032\u2019:\s]\s*"
    rf"(?:{_FIELD}\s*(?:[s\"\u2033\u201d]|'')?)?)?)?"
)


def plain(cell: str) -> str:
    """Without padding, typographic minus signs, or the quote that stops a spreadsheet's sums."""
    return cell.strip().removeprefix("'").translate(_SIGNS)


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(plain(cell)) for pattern in _NUMBER.values())


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that some cells prove, as 1,5 does and 1,500 does not; None if both or neither."""
    proven = set()
    for cell in map(plain, cells):
        fitting = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(fitting) == 1:
            proven.update(fitting)
    return proven.pop() if len(proven) == 1 else None


def to_column(cells: Sequence[str], table_mark: str | None) -> Column:
    """Integers, floats, or else text. `table_mark` settles what the column's own cells do not."""
    texts = [plain(cell) for cell in cells]
    blank = np.array([text.lower() in BLANKS for text in texts], bool)
    given = [text for text, empty in zip(texts, blank, strict=True) if not empty]
    has_comma = any("," in text for text in given)
    mark = "."
    if has_comma or table_mark == ",":
        mark = decimal_mark(given) or table_mark or ""
    if not mark or not all(map(_NUMBER[mark].fullmatch, given)):
        return Column(cells, dtype=str)
    spelling = str.maketrans({",": "", ".": "", "'": "", "d": "e", "D": "e"} | {mark: "."})
    given = ["".join(text.translate(spelling).split()) for text in given]
    whole = all(text.lstrip("+-").isdigit() for text in given)
    # A float would lose the last digits of a survey's identifiers.
    if whole and any(len(text) > 20 or abs(int(text)) >= 2**63 for text in given if len(text) > 18):
        return Column(cells, dtype=str)
    values = np.zeros(len(cells), int if whole and given else float)
    values[~blank] = given
    return MaskedColumn(values, mask=blank) if blank.any() else Column(values)


def degrees(cell: str, hours: bool, bare_unit_deg: float = 1.0) -> float:
    """An angle, decimal or sexagesimal; NaN if it is blank. ValueError if it is neither.

    `hours` says what 12:30:00 is in, and `bare_unit_deg` what 12.5 is in.
    """
    text = plain(cell).lower()
    if text in BLANKS:
        return np.nan
    if dotted := re.fullmatch(r"([+-]?\d+)\.(\d\d)\.(\d\d(?:\.\d*)?)", text):
        # CASA's way to write degrees.
        text = "{}d{}m{}".format(*dotted.groups())
    if not (parts := _SEXAGESIMAL.fullmatch(text)):
        return float(text.replace(",", ".")) * bare_unit_deg
    sign, first, mark, *rest = parts.groups()
    fields = [float(field.replace(",", ".")) for field in (first, *rest) if field]
    in_hours = mark == "h" or (hours and mark not in "d°º")
    if any(field >= 60.005 for field in fields[1:]) or any(field % 1 for field in fields[:-1]):
        raise ValueError(cell)
    value = sum(field / 60**place for place, field in enumerate(fields))
    if in_hours and value > 24:
        raise ValueError(cell)
    return value * (15 if in_hours else 1) * (-1 if sign == "-" else 1)
