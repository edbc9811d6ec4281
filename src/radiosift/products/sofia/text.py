"""SoFiA's text formats."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

from radiosift.products.sofia.columns import Row, SofiaColumn
from radiosift.version import __version__

CREATOR = f"radiosift {__version__}"

_ROWS = "ROWS"
_FORMATS = {str: "", int: "d", float: ".10g"}
_VO_TYPES = {str: "char", int: "long", float: "double"}


def write_columns(
    path: Path, about: Sequence[str], fields: Sequence[SofiaColumn], rows: Iterable[Sequence]
) -> None:
    """Comments that end with the columns' numbers, names and units; then aligned rows."""
    widths = [30 if field.kind is str else 17 for field in fields]

    def aligned(cells: Iterable[object]) -> str:
        return " ".join(f"{cell:>{width}}" for cell, width in zip(cells, widths, strict=True))

    headings = (
        range(1, len(fields) + 1),
        (field.name for field in fields),
        (field.unit or "-" for field in fields),
    )
    lines = [f"# {line}".rstrip() for line in about] + [f"#{aligned(each)}" for each in headings]
    with path.open("w", encoding="utf-8") as file:
        file.write("\n".join(lines) + "\n\n")
        for row in rows:
            cells = (
                f'"{value}"' if field.kind is str else format(value, _FORMATS[field.kind])
                for field, value in zip(fields, row, strict=True)
            )
            file.write(f" {aligned(cells)}\n")


def write_xml(
    path: Path, fields: Sequence[SofiaColumn], rows: Iterable[Row], searched: str | None
) -> None:
    """Write the catalogue, with the ISO time at which the cube was `searched`, or else the present.

    astropy's VOTable writer would respell the units, which readers match as text.
    """
    time = datetime.fromisoformat(searched) if searched else datetime.now(UTC)
    add = ElementTree.SubElement
    root = ElementTree.Element(
        "VOTABLE", version="1.3", xmlns="http://www.ivoa.net/xml/VOTable/v1.3"
    )
    resource = add(root, "RESOURCE")
    for name, value in (("Creator", CREATOR), ("Time", f"{time:%a, %d %b %Y, %H:%M:%S}")):
        add(resource, "PARAM", name=name, datatype="char", arraysize="*", value=value)
    table = add(resource, "TABLE", ID="SoFiA_source_catalogue", name="SoFiA source catalogue")
    for name, kind, unit, ucd in fields:
        extra = ({"arraysize": "*"} if kind is str else {}) | ({"unit": unit} if unit else {})
        add(table, "FIELD", extra, name=name, datatype=_VO_TYPES[kind], ucd=ucd)
    add(add(table, "DATA"), "TABLEDATA").text = _ROWS
    ElementTree.indent(root)
    head, _, tail = ElementTree.tostring(root, "utf-8", xml_declaration=True).rpartition(
        _ROWS.encode()
    )
    with path.open("wb") as file:
        file.write(head)
        # A row at a time, since a tree takes ten kilobytes for each.
        for row in rows:
            line = ElementTree.Element("TR")
            for field in fields:
                value = field.kind(row[field.name])
                add(line, "TD").text = str(value) if value == value else "NaN"
            ElementTree.indent(line, level=5)
            file.write(b"\n" + b" " * 10 + ElementTree.tostring(line, "unicode").encode())
        file.write(b"\n" + b" " * 8 + tail)
