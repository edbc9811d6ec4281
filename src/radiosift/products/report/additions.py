"""Columns that later commands add to a report that is already written."""

import json
from collections.abc import Mapping
from typing import Any

from radiosift.products.report.encoding import as_script_text

MARK = "<!-- added columns -->"
"""A report that can show such columns has this before its scripts."""


def with_columns(
    report: bytes, origin: str, columns: Mapping[str, str], rows: Mapping[int, list[Any]]
) -> bytes:
    """Give a report some columns, in place of any earlier ones from the same `origin`.

    `columns` has their descriptions by name, and `rows` has their values by a source's id.
    """
    head, mark, rest = report.partition(MARK.encode())
    start, end = f'<script class="added" id="from-{origin}" type="application/json">', "</script>"
    before, found, after = rest.partition(start.encode())
    rest = before + after.partition(end.encode())[2] if found else rest
    text = as_script_text(json.dumps({"columns": columns, "rows": rows}))
    return head + mark + f"{start}{text}{end}".encode() * bool(mark and rows) + rest
