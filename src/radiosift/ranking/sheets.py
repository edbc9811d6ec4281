"""Contact sheets: captioned thumbnails in rows."""

from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from radiosift.ranking.collection import Collection
from radiosift.ranking.painting import thumbnail

Cell = tuple[int, str] | None
"""A source's row and a note on it; or a gap."""

_SIDE, _GAP, _CAPTION, _MARGIN, _TITLE, _HEADING = 128, 8, 36, 24, 48, 26
_PAPER, _INK, _QUIET = "#10141b", "#e4e9f1", "#96a2b4"
_NARROWEST = 5


def contact_sheet(
    collection: Collection, title: str, rows: list[tuple[str, list[Cell]]]
) -> Image.Image:
    """Each row has a heading, which may be empty, and its cells."""
    columns = max([_NARROWEST, *(len(cells) for _, cells in rows)])
    heights = [_SIDE + _CAPTION + _GAP + _HEADING * bool(heading) for heading, _ in rows]
    size = 2 * _MARGIN + columns * (_SIDE + _GAP) - _GAP, 2 * _MARGIN + _TITLE + sum(heights)
    sheet = Image.new("RGB", size, _PAPER)
    pen = ImageDraw.Draw(sheet)
    face = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    large, medium, small = (ImageFont.truetype(face, points) for points in (20, 14, 11))
    pen.text((_MARGIN, _MARGIN), _fitted(title, large, size[0] - 2 * _MARGIN), _INK, large)
    top = _MARGIN + _TITLE
    for (heading, cells), height in zip(rows, heights, strict=True):
        pen.text((_MARGIN, top), heading, _INK, medium)
        y = top + _HEADING * bool(heading)
        for place, cell in enumerate(cells):
            x = _MARGIN + place * (_SIDE + _GAP)
            if cell is None:
                pen.rectangle((x, y, x + _SIDE - 1, y + _SIDE - 1), outline="#2e3746")
                continue
            sheet.paste(thumbnail(collection, cell[0], _SIDE).convert("RGB"), (x, y))
            name = _fitted(collection.title(cell[0]), small, _SIDE)
            pen.text((x, y + _SIDE + 3), name, _INK, small)
            pen.text((x, y + _SIDE + 18), cell[1], _QUIET, small)
        top += height
    return sheet


def _fitted(text: str, font: ImageFont.FreeTypeFont, width: int) -> str:
    """The end of a name tells it from its neighbours, so the start gives way."""
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    while font.getlength(text) > width:
        text = f"…{text[2:]}"
    return text
