"""Show the verdicts of a review in a folder's report."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from radiosift.errors import InputError
from radiosift.io.destination import staged
from radiosift.io.results import REPORT_FILE, VERDICTS_FILE
from radiosift.io.tables.reading import read_table
from radiosift.io.tables.verdict_places import find_matches
from radiosift.io.tables.verdicts import Verdict, parse_verdicts
from radiosift.products.findings import Findings
from radiosift.products.report.additions import with_columns

_COLUMNS = {
    "verdict": "Accepted or rejected in review",
    "judged_as": "The class that was given in review",
    "score": "How interesting it was found in review, from 1 to 5",
}


def show_verdicts(folder: Path, by_id: Mapping[int, Verdict]) -> None:
    """Put verdicts in place of any earlier ones. A folder need not have a report."""
    path = folder / REPORT_FILE
    rows = {
        label: [each.verdict or None, each.kind or None, each.score or None]
        for label, each in by_id.items()
        if not each.is_blank
    }
    # The verdicts are safe in their own table, whatever becomes of this copy.
    with suppress(OSError, InputError):
        written, old = path.stat().st_mtime_ns, path.read_bytes()
        if (new := with_columns(old, "review", _COLUMNS, rows)) != old:
            with staged(path, overwrite=True) as partial:
                partial.write_bytes(new)
                if path.stat().st_mtime_ns != written:
                    raise InputError(f"{path} has been written again.")


def show_verdicts_of(reviewed: Path, folder: Path, findings: Findings) -> None:
    """Show any verdicts of the folder `reviewed` in the report that was just made of `findings`."""
    path = reviewed / VERDICTS_FILE
    if path.exists() and (folder / REPORT_FILE).exists():
        # `review` and `export --verdict` say what is wrong with such a table. A search goes on.
        with suppress(InputError):
            verdicts, catalogue = parse_verdicts(read_table(path), path), findings.catalogue
            candidates = findings.candidates if len(findings.considered) else None
            rows = find_matches(verdicts, catalogue, findings.cube, candidates).rows
            listed = np.flatnonzero((rows >= 0) & (rows < len(catalogue))).tolist()
            show_verdicts(folder, {int(catalogue["id"][rows[n]]): verdicts[n] for n in listed})
