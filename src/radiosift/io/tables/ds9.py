"""The centres of the shapes in a DS9 region file, as a table."""

import re
import warnings
from typing import Any

from astropy.table import QTable
from astropy.utils.exceptions import AstropyUserWarning

_COLUMNS = {
    "fk5": ("RAJ2000", "DEJ2000"),
    "icrs": ("RA_ICRS", "DE_ICRS"),
    "fk4": ("RAB1950", "DEB1950"),
    "galactic": ("l", "b"),
    "image": ("x", "y"),
}
_SYSTEMS = "|".join([*_COLUMNS, "j2000", "b1950", "physical"])
_SIGNATURE = re.compile(
    rf"^(?:# Region file format|(?:{_SYSTEMS})[ ]*(?:$|;[ ]*\w+[ (]+[-+\d]))",
    re.IGNORECASE | re.MULTILINE,
)
# DS9 writes these and `regions` skips them. Physical pixels are a radio image's own.
_PHYSICAL = re.compile(r"(?im)(^|;)\s*physical\s*(?=;|$)")
_POINT_STYLE = re.compile(r"(?im)(^|;)\s*([+-]?)\w+ +(?=point\b[ (])")
_CURE = "Use points, circles, ellipses or boxes, in fk5, icrs, fk4, galactic or image coordinates."


def is_regions(text: str) -> bool:
    return bool(_SIGNATURE.search(text[:10_000]))


def parse_shapes(text: str) -> list[Any]:
    """Return the file's shapes as `regions` objects. Raise ValueError rather than skip one."""
    from regions import Regions

    text = _POINT_STYLE.sub(r"\1\2", _PHYSICAL.sub(r"\1image", text))
    try:
        with warnings.catch_warnings(action="error", category=AstropyUserWarning):
            return list(Regions.parse(f"image\n{text}", format="ds9"))
    except (AstropyUserWarning, ValueError) as error:
        raise ValueError(f"{str(error).removesuffix(', skipping.')}. {_CURE}") from None


def parse_regions(text: str) -> QTable:
    """Raises ValueError for a shape with no centre, or for mixed coordinate systems."""
    columns, last_ring = None, None
    rows: list[tuple[str, float, float]] = []
    for number, shape in enumerate(parse_shapes(text), 1):
        if not shape.meta.get("include", True):
            continue
        kind = re.sub("(Sky|Pixel)Region", "", type(shape).__name__).lower()
        if not hasattr(shape, "center"):
            raise ValueError(f"shape {number} is a {kind}. {_CURE}")
        system, centre = _centre(shape.center)
        if system not in _COLUMNS:
            raise ValueError(f"shape {number} is in {system} coordinates. {_CURE}")
        if columns not in (None, _COLUMNS[system]):
            raise ValueError(f"shape {number} changes the coordinate system. Use only one.")
        columns = _COLUMNS[system]
        # An annulus of several radii comes as one shape for each ring.
        ring = centre if "annulus" in kind else None
        if ring is None or ring != last_ring:
            label = getattr(shape, "text", None) or shape.meta.get("text")
            rows.append((str(label or len(rows) + 1), *centre))
        last_ring = ring
    names = ("name", *(columns or _COLUMNS["image"]))
    return QTable(rows=rows or None, names=names, dtype=(str, float, float))


def _centre(place: Any) -> tuple[str, tuple[float, float]]:
    if not hasattr(place, "frame"):
        return "image", (place.x, place.y)
    return place.frame.name, (place.data.lon.deg, place.data.lat.deg)
