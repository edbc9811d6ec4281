"""The page that cubes and images share. The browser does the drawing, so writing stays fast."""

import html
import json
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import QTable

from radiosift.core.outcomes import Outcome
from radiosift.core.quality import Quality
from radiosift.execution.request import LINE
from radiosift.io.results import REPORT_FILE
from radiosift.io.tables.writing import plain_values
from radiosift.products.findings import Findings
from radiosift.products.report.encoding import listed
from radiosift.products.report.graticule import graticule

MOST_CARDS = 3000
MOST_CANDIDATES = 20_000

_ASSETS = Path(__file__).with_name("assets")
_SHARED_SCRIPTS = ("data", "drawing", "maps", "heading", "cards", "table")


def rows_with_cards(count: int, prominent: np.ndarray) -> np.ndarray:
    """If there are too many for all: the first `prominent` rows, the least certain and the most."""
    wanted = np.zeros(count, bool)
    wanted[prominent[: MOST_CARDS // 3]] = wanted[-(MOST_CARDS // 10) :] = True
    return np.sort(np.argsort(~wanted, kind="stable")[:MOST_CARDS])


def write_page(
    folder: Path,
    findings: Findings,
    rows: np.ndarray,
    shape: tuple[int, int, int],
    data: dict[str, Any],
) -> None:
    """`data` is for the scripts of this mode, and has a card for each of the catalogue's `rows`."""
    mode, cube = "line" if findings.mode == LINE else "image", findings.cube
    ranked = findings.considered[
        np.isin(findings.considered["outcome"], (Outcome.LISTED, Outcome.FAINT))
    ]
    step = max(-(-len(ranked) // MOST_CANDIDATES), 1)
    shared = {
        "mode": mode,
        "shape": shape,
        "beam": None if cube.beam_pix is None else cube.beam_pix.tolist(),
        "flags": {str(flag.value): str(flag.name) for flag in Quality},
        "graticule": graticule(cube),
        "chances": [listed(each[::step], 6) for each in (*ranked["xyz"].T, ranked["probability"])],
        "sampled": step > 1,
        "columns": _columns(findings.catalogue, rows),
    }
    text = json.dumps(
        _heading(findings, len(rows)) | shared | data, separators=(",", ":"), allow_nan=False
    )
    # Otherwise a name could close the element that holds it.
    text = text.replace("<", "\\u003c")
    scripts = (_asset(f"{name}.js") for name in (*_SHARED_SCRIPTS, mode, f"{mode}-cards", "main"))
    body = [_asset("report.html"), f'<script id="data" type="application/json">{text}</script>']
    body += ['<script>\n"use strict";', *scripts, "</script>"]
    (folder / REPORT_FILE).write_bytes(whole_page(cube.name, "\n".join(body)))


def whole_page(title: str, body: str) -> bytes:
    """`title` is text, which need not be valid Unicode, and `body` is markup."""
    parts = {"title": html.escape(title), "style": _asset("report.css"), "body": body}
    return _asset("page.html").format(**parts).encode(errors="replace")


def spelled(unit: object) -> str:
    return "" if unit is None else str(unit).replace(" / ", "/")


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _heading(findings: Findings, shown: int) -> dict[str, Any]:
    run, count = findings.run, len(findings.sources)
    partial = (
        f"This page lists {shown:,} of the {count:,} sources: the most certain, the least certain "
        "and the most prominent. The catalogue has them all."
    )
    return {
        "input": findings.cube.name,
        "version": run["versions"]["radiosift"],
        "model": run["model"] and run["model"]["name"],
        "beamText": run["input"]["beam"],
        "count": count,
        "expectedFalse": run["expected_false"],
        "notes": run["notes"] + [partial] * (shown < count),
        "repairs": run["repairs"],
        "record": json.dumps(_without_paths(run), indent=2),
    }


def _without_paths(run: dict[str, Any]) -> dict[str, Any]:
    """A report is sent to others, and a path names its owner's account and projects."""
    given, others = run["input"], [Path(each).name for each in run["input"].get("others", ())]
    settings = {
        key: Path(value).name if isinstance(value, str) and _is_path(value, others) else value
        for key, value in run.get("settings", {}).items()
    }
    names = {"path": given["path"] and Path(given["path"]).name, "others": others}
    return run | {"input": given | names, "settings": settings}


def _is_path(text: str, names: list[str]) -> bool:
    return Path(text).is_absolute() or Path(text).name in names


def _columns(catalogue: QTable, rows: np.ndarray) -> list[dict[str, Any]]:
    """Without any that a user added and that a cell cannot hold, such as coordinates or arrays."""
    return [
        {
            "name": name,
            "unit": spelled(catalogue[name].info.unit),
            "about": catalogue[name].info.description or "",
            "values": listed(plain_values(column)[rows], 9),
        }
        for name, column in catalogue.columns.items()
        if isinstance(column, np.ndarray) and column.ndim == 1
    ]
