"""The page that cubes and images share. The browser does the drawing, so writing stays fast."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import QTable
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from radiosift.io.table_writing import plain_values
from radiosift.products.findings import Findings
from radiosift.products.report.graticule import graticule
from radiosift.products.report.packing import listed
from radiosift.source import Quality

MOST_CANDIDATES = 20_000

_ASSETS = Path(__file__).with_name("assets")


def write_page(
    folder: Path,
    mode: str,
    findings: Findings,
    rows: QTable,
    shape: tuple[int, int, int],
    data: dict[str, Any],
) -> None:
    """`mode` names the template and the scripts that show `data`. `rows` have cards, in order."""
    cube, count = findings.cube, len(findings.sources)
    step = max(-(-len(findings.chances) // MOST_CANDIDATES), 1)
    shared = {
        "shape": shape,
        "beam": None if cube.beam_pix is None else cube.beam_pix.tolist(),
        "flags": {str(flag.value): str(flag.name) for flag in Quality},
        "graticule": graticule(cube),
        "chances": [listed(np.asarray(each, float), 6) for each in findings.chances[::step].T],
        "columns": [
            {
                "name": name,
                "unit": spelled(column.info.unit),
                "about": column.info.description or "",
                "values": listed(plain_values(column), 9),
            }
            for name, column in rows.columns.items()
        ],
    }
    partial = (
        f"This page lists {len(rows):,} of the {count:,} sources: the most and the least certain, "
        "and the brightest extended ones. The catalogue has them all."
    )
    environment = Environment(
        loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template(f"{mode}.html").render(
        mode=mode,
        name=cube.name,
        shape=shape,
        run=findings.run,
        notes=findings.run["notes"] + [partial] * (len(rows) < count),
        record=json.dumps(findings.run, indent=2),
        count=count,
        candidates=len(findings.chances[::step]),
        sampled=step > 1,
        data=shared | data,
        asset=lambda name: (_ASSETS / name).read_text(encoding="utf-8"),
    )
    # A file name need not be valid Unicode.
    (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")


def spelled(unit: object) -> str:
    return "" if unit is None else str(unit).replace(" / ", "/")
