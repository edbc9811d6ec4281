"""Show classes and where the model looked, on a page of their own or within the report."""

from html import escape
from pathlib import Path

import numpy as np
from astropy.table import QTable
from PIL import Image

from radiosift.errors import InputError
from radiosift.io.data_urls import data_url
from radiosift.io.tables.writing import plain_values
from radiosift.morphology.attention import attention
from radiosift.morphology.classifier import Classifier
from radiosift.morphology.pictures import SIDE, PictureFlag
from radiosift.morphology.sample import CLASS, Sample
from radiosift.products.report.additions import columns_markup
from radiosift.products.report.page import whole_page

MOST_CARDS = 120

_START, _END, _AFTER = b"<!-- classes -->", b"<!-- /classes -->", b"</header>"
_LEAST_HALF_SIDE = 14
_HEAT = np.array([255, 120, 0])


def class_page(table: QTable, sample: Sample, classifier: Classifier) -> bytes:
    return whole_page("Morphology", _section(table, sample, classifier))


def with_classes(report: Path, table: QTable, sample: Sample, classifier: Classifier) -> bytes:
    """The report, changed only by a section below its header."""
    head, found, rest = report.read_bytes().partition(_AFTER)
    if not found:
        raise InputError(f"{report} is not a report from `radiosift find`. Move it away.")
    rest = rest.partition(_END)[2] if rest.startswith(_START) else rest
    section = _section(table, sample, classifier) + _column(table, classifier)
    return head + _AFTER + _START + section.encode(errors="replace") + _END + rest


def _column(table: QTable, classifier: Classifier) -> str:
    """Give the classes to the report's table, filter and cards."""
    ids = table["id"].tolist() if "id" in table.colnames else []
    about = {CLASS: f"The most probable class, by model {classifier.card.name}"}
    rows = {label: [name] for label, name in zip(ids, table[CLASS].tolist(), strict=False)}
    return columns_markup("classify", about, rows)


def _section(table: QTable, sample: Sample, classifier: Classifier) -> str:
    classes, numbers = plain_values(table[CLASS]), classifier.numbers(sample)
    members = {name: np.flatnonzero(classes == name) for name in classifier.classes}
    # The classes take turns, so that a crowd of compact sources leaves room for the rare ones.
    turns = sorted(
        (turn, int(row)) for rows in members.values() for turn, row in enumerate(rows[:MOST_CARDS])
    )
    shown = sorted(row for _, row in turns[:MOST_CARDS])
    counts = [f"{len(rows)} {name}" for name, rows in members.items()]
    counts.append(f"{np.sum(table['unfamiliar'])} unlike the training data")
    about = (
        f"Left: what model {classifier.card.name} saw. "
        "Right: where it looked; dimming the orange parts costs the class most."
    )
    if len(shown) < sum(map(len, members.values())):
        about += (
            f" These are the first of each class, {len(shown)} of {len(table)} sources; "
            "the table of classes has all."
        )
    cards = "".join(_card(table, sample, classifier, numbers[row], row) for row in shown)
    return f"""
<section class="panel" id="morphology">
<div class="bar"><h2>Morphology</h2><p>{escape(" · ".join(counts))}</p></div>
<p class="quiet">{escape(about)}</p>
<div class="gallery">{cards}</div>
</section>
"""


def _card(
    table: QTable, sample: Sample, classifier: Classifier, numbers: np.ndarray, row: int
) -> str:
    name, doubts = sample.bands[0].names[row], PictureFlag(int(table["flags"][row]))
    title = Path(name).name if "file" in table.colnames else f"Source {name}"
    chances = {each: f"{each} {table[f'p_{each}'][row]:.0%}" for each in classifier.classes}
    best = chances.pop(table[CLASS][row])
    style = "chance doubtful" if PictureFlag.UNFAMILIAR in doubts else "chance"
    warnings = ", ".join(str(flag.name).lower().replace("_", " ") for flag in doubts)
    (picture,), _ = sample.pictures([row])
    url = data_url(_seen_and_heeded(classifier, picture, numbers))
    return f"""
<article>
<div class="bar"><h3>{escape(title)}</h3><span class="{style}">{escape(best)}</span></div>
<img alt="The source, and where the model looked" src="{url}">
<p class="quiet">{escape(" · ".join(chances.values()))}<br>{warnings}</p>
</article>"""


def _seen_and_heeded(
    classifier: Classifier, picture: np.ndarray, numbers: np.ndarray
) -> Image.Image:
    heat = attention(classifier, picture, numbers)[..., None]
    grey = np.sqrt(np.minimum(picture[0], 1))[..., None] * np.full(3, 255)
    tinted = grey * 0.45 * (1 - heat) + heat * _HEAT
    reach = np.abs(np.argwhere(picture[0] > 0.1) - SIDE / 2).max(initial=0)
    half = int(np.clip(reach * 1.2, _LEAST_HALF_SIDE, SIDE // 2))
    crop = (slice(SIDE // 2 - half, SIDE // 2 + half),) * 2
    return Image.fromarray(np.hstack([grey[crop], tinted[crop]])[::-1].astype("u1"))
