"""Show classes and where the model looked, on a page of their own or within the report."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import QTable
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from radiosift.errors import InputError
from radiosift.io.table_writing import plain_values
from radiosift.morphology.attention import attention
from radiosift.morphology.classifier import Classifier
from radiosift.morphology.pictures import SIDE, Doubt
from radiosift.morphology.sample import CLASS, Sample

MOST_CARDS = 120

_ASSETS = Path(__file__).with_name("assets")
_START, _END, _AFTER = b"<!-- classes -->", b"<!-- /classes -->", b"</header>"
_LEAST_HALF_SIDE = 14
_HEAT = np.array([255, 120, 0])


def class_page(table: QTable, sample: Sample, classifier: Classifier) -> bytes:
    return _render(table, sample, classifier, whole=True)


def with_classes(report: Path, table: QTable, sample: Sample, classifier: Classifier) -> bytes:
    """The report, changed only by a section below its header."""
    head, found, rest = report.read_bytes().partition(_AFTER)
    if not found:
        raise InputError(f"{report} is not a report from `radiosift find`. Move it away.")
    rest = rest.partition(_END)[2] if rest.startswith(_START) else rest
    return head + _AFTER + _START + _render(table, sample, classifier, whole=False) + _END + rest


def _render(table: QTable, sample: Sample, classifier: Classifier, whole: bool) -> bytes:
    classes, numbers = plain_values(table[CLASS]), classifier.numbers(sample)
    members = {name: np.flatnonzero(classes == name) for name in classifier.classes}
    # The classes take turns, so that a crowd of compact sources leaves room for the rare ones.
    turns = sorted(
        (turn, int(row)) for rows in members.values() for turn, row in enumerate(rows[:MOST_CARDS])
    )
    shown = sorted(row for _, row in turns[:MOST_CARDS])
    environment = Environment(
        loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template("classes.html").render(
        whole=whole,
        model=classifier.card.name,
        total=len(table),
        counts={name: len(rows) for name, rows in members.items()},
        unfamiliar=int(np.sum(table["unfamiliar"])),
        cards=[_card(table, sample, classifier, numbers[row], row) for row in shown],
    )
    return page.encode(errors="replace")


def _card(
    table: QTable, sample: Sample, classifier: Classifier, numbers: np.ndarray, row: int
) -> dict[str, Any]:
    (picture,), _ = sample.pictures([row])
    heat = attention(classifier, picture, numbers)[..., None]
    grey = np.sqrt(np.minimum(picture[0], 1))[..., None] * np.full(3, 255)
    tinted = grey * 0.45 * (1 - heat) + heat * _HEAT
    reach = np.abs(np.argwhere(picture[0] > 0.1) - SIDE / 2).max(initial=0)
    half = int(np.clip(reach * 1.2, _LEAST_HALF_SIDE, SIDE // 2))
    crop = (slice(SIDE // 2 - half, SIDE // 2 + half),) * 2
    file = io.BytesIO()
    Image.fromarray(np.hstack([grey[crop], tinted[crop]])[::-1].astype("u1")).save(file, "PNG")
    name, doubts = sample.bands[0].names[row], Doubt(int(table["flags"][row]))
    return {
        "name": Path(name).name if "file" in table.colnames else f"Source {name}",
        "kind": table[CLASS][row],
        "chances": {each: float(table[f"p_{each}"][row]) for each in classifier.classes},
        "doubts": [str(flag.name).lower().replace("_", " ") for flag in doubts],
        "png": base64.b64encode(file.getvalue()).decode(),
    }
