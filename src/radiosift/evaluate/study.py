"""gfinder's experiments: what discarding levels and layers, and adding workers, buy and cost."""

import os
import time
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import QTable
from matplotlib.figure import Figure

from radiosift.evaluate.labels import open_labelled
from radiosift.io.threads import thread_count
from radiosift.models.runtime import Model
from radiosift.pipeline import find
from radiosift.pipeline.workers import Progress

FORMAT_VERSION = 1
FILES = ("study.ecsv", "study.png")

_DEEPEST_DISCARD = 3
_FEWEST_PIXELS = 16
_LAYER_STEPS = 5


def study(
    source: str | os.PathLike[str],
    *,
    labels: str | os.PathLike[str] | None = None,
    model: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> QTable:
    """Search a labelled cube at each discard level and layer count, then with fewer workers.

    Each search opens the file afresh, so none gains from what another decoded.
    """
    labelled = open_labelled(source, labels)
    cube, card, most = labelled.cube, Model(model).card, thread_count(threads)
    discards = [
        level
        for level in range(_DEEPEST_DISCARD + 1)
        if min(cube.level_shape(level)[1:]) >= _FEWEST_PIXELS
    ]
    discards = discards if card.discard is None else [card.discard]
    layer_counts = np.unique(
        np.linspace(0, cube.layers, _LAYER_STEPS + 1)[1:].round().clip(1)
    ).astype(int)
    runs = [(discard, int(layers), most) for discard in discards for layers in layer_counts]
    fewer = [2**power for power in range((most - 1).bit_length())]
    runs += [(discards[0], cube.layers, workers) for workers in fewer]
    # The first search also pays for imports and a cold disk.
    find(source, model=model, threads=most)
    rows: list[tuple] = []
    for discard, layers, workers in runs:
        if progress:
            progress("study", len(rows), len(runs))
        started = time.perf_counter()
        result = find(source, discard=discard, layers=layers, threads=workers, model=model)
        seconds = (time.perf_counter() - started) * u.s
        counts = labelled.validate(result)
        false = counts.rows - counts.true_rows
        rows.append(
            (discard, layers, workers, seconds, counts.true_rows, false, result.run["bottleneck"])
        )
    names = ("discard", "layers", "workers", "time", "true", "false", "bottleneck")
    meta = {
        "format_version": FORMAT_VERSION,
        "input": cube.name,
        "model": card.name,
        "labels": len(labelled.xyz),
    }
    return QTable(rows=rows, names=names, meta=meta)


def write_study(table: QTable, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    figure = Figure(figsize=(13, 3.6), layout="constrained")
    *panels, by_workers = figure.subplots(1, 4)
    for level in table[table["workers"] == table["workers"].max()].group_by("discard").groups:
        for axes, name in zip(panels, ("time", "true", "false"), strict=True):
            axes.plot(
                level["layers"], level[name].value, "o-", label=f"discard {level['discard'][0]}"
            )
    for axes, title in zip(panels, ("Seconds", "True detections", "False detections"), strict=True):
        axes.set(xlabel="Quality layers", ylabel=title, ylim=(0, None))
    panels[0].legend()
    scaling = table[
        (table["discard"] == table["discard"][0]) & (table["layers"] == table["layers"].max())
    ]
    scaling.sort("workers")
    by_workers.plot(scaling["workers"], scaling["time"].value, "o-")
    by_workers.set(xlabel="Workers", ylabel="Seconds", ylim=(0, None), xticks=scaling["workers"])
    figure.suptitle(
        "{input}: {labels} labels, model {model}".format(**table.meta), parse_math=False
    )
    figure.savefig(folder / FILES[1], dpi=130)
    table.write(folder / FILES[0], overwrite=True)
