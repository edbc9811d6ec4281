"""The centres of the shapes in a DS9 region file, as a table."""

import re

from astropy.table import QTable

from radiosift.io.tables.cells import degrees

_COLUMNS = {
    "fk5": ("RAJ2000", "DEJ2000"),
    "j2000": ("RAJ2000", "DEJ2000"),
    "icrs": ("RA_ICRS", "DE_ICRS"),
    "fk4": ("RAB1950", "DEB1950"),
    "b1950": ("RAB1950", "DEB1950"),
    "galactic": ("l", "b"),
    "image": ("x", "y"),
    "physical": ("x", "y"),
}
_CENTRED = ("point", "circle", "ellipse", "box", "annulus", "panda", "epanda", "bpanda", "text")
_STATEMENT = re.compile(r"\s*([+-]?)(?:\w+\s+(?=point))?(\w+)[\s(]*([^)]*)")
_LABEL = re.compile(r"""\btext\s*=\s*(?:\{([^}]*)\}|"([^"]*)"|'([^']*)')""")
_SIGNATURE = re.compile(
    rf"^(?:# Region file format|(?:{'|'.join(_COLUMNS)})[ ]*(?:$|;[ ]*\w+[ (]+[-+\d]))",
    re.IGNORECASE | re.MULTILINE,
)


def is_regions(text: str) -> bool:
    return bool(_SIGNATURE.search(text[:10_000]))


def parse_regions(text: str) -> QTable:
    """Raises ValueError for a shape with no centre, or for mixed coordinate systems."""
    system, columns = "physical", None
    rows: list[tuple[str, float, float]] = []
    for number, line in enumerate(text.split("\n"), 1):
        shapes, _, properties = line.partition("#")
        for statement in filter(None, map(_STATEMENT.match, shapes.lower().split(";"))):
            sign, word, arguments = statement.groups()
            if word == "global" or sign == "-":
                continue
            if not arguments.strip():
                system = word
                continue
            if word not in _CENTRED or system not in _COLUMNS:
                raise ValueError(
                    f"line {number} is a {word} in {system} coordinates. Use points, circles, "
                    "ellipses or boxes, in fk5, icrs, fk4, galactic or image coordinates."
                )
            if columns not in (None, _COLUMNS[system]):
                raise ValueError(f"line {number} changes the coordinate system. Use only one.")
            columns, label = _COLUMNS[system], _LABEL.search(properties)
            name = "".join(label.groups("")) if label else str(len(rows) + 1)
            try:
                rows.append((name, *_centre(arguments, columns[0])))
            except ValueError:
                raise ValueError(f"line {number} has no readable centre. Correct it.") from None
    names = ("name", *(columns or _COLUMNS["image"]))
    return QTable(rows=rows or None, names=names, dtype=(str, float, float))


def _centre(arguments: str, first_column: str) -> tuple[float, float]:
    first, second = arguments.replace(",", " ").split()[:2]
    if first_column == "x":
        # DS9 counts pixels from one.
        return float(first) - 1, float(second) - 1
    return degrees(first, first_column != "l"), degrees(second, False)
