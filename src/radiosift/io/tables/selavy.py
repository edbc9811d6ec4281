"""Selavy's lists, whose cells end where their headings do and may be empty."""

import csv
import io
import re
from itertools import pairwise

_SIGNATURE = re.compile(r"#\s*island_id\s.*\bra_deg_cont\b")


def is_selavy(text: str) -> bool:
    return bool(_SIGNATURE.match(text))


def as_csv(text: str, headings: str) -> str:
    """Cut each line of `text` at the ends of the words of `headings`."""
    ends = [0, *(word.end() for word in re.finditer(r"[^\s#]+", headings))]
    written = io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(
        [line[start:stop].strip("# ") for start, stop in pairwise(ends)]
        for line in text.splitlines()
    )
    return written.getvalue()
