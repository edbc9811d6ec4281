"""gfinder's experiments: what discarding levels and layers, and adding workers, buy and cost."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.api.find import find
from radiosift.core.threads import thread_count
from radiosift.errors import InputError
from radiosift.evaluate.labels import open_input, open_labelled
from radiosift.evaluate.summary import Summary
from radiosift.evaluate.validation import compare
from radiosift.execution.workers import Progress
from radiosift.io.destination import staged
from radiosift.models.card import ModelCard, locate

FORMAT_VERSION = 1
FILES = ("study.ecsv", "study.png")

_DEEPEST_DISCARD = 3
_LAYER_STEPS = 5


@dataclass(frozen=True)
class Study(Summary):
    """What `radiosift.study` returns.

    Attributes
    ----------
    table : QTable
        The time, and the true and false rows, of each search.
    """

    table: QTable

    def lines(self) -> list[str]:
        return self.table.pformat(max_width=-1, max_lines=-1)

    def write(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write study.ecsv and study.png."""
        table, plot = (Path(folder, name) for name in FILES)
        with staged(table, overwrite) as new_table, staged(plot, overwrite) as new_plot:
            _plot(self.table, new_plot)
            self.table.write(new_table, format="ascii.ecsv")


def study(
    source: str | os.PathLike[str],
    *,
    labels: str | os.PathLike[str] | None = None,
    model: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Study:
    """Search a labelled cube at each discard level and layer count, then with fewer workers.

    Each search opens the file afresh, so none gains from what another decoded. Levels that
    are too coarse for the input are left out.

    Parameters
    ----------
    source : path
        A cube or image, or a results folder that you have reviewed.
    labels : path, optional
        A table of positions; the embedded labels by default.
    model, progress : optional
        As for `find`.
    threads : int, optional
        The most workers; all available cores by default.
    """
    labelled = open_labelled(source, labels)
    labelled.require_labels()
    cube, card, most = labelled.cube, ModelCard.read(locate(model)), thread_count(threads)
    discards = range(_DEEPEST_DISCARD + 1) if card.discard is None else [card.discard]
    layer_counts = np.unique(
        np.linspace(0, cube.layers, _LAYER_STEPS + 1)[1:].round().clip(1)
    ).astype(int)
    runs = [(discard, int(layers), most) for discard in discards for layers in layer_counts]
    fewer = [2**power for power in range((most - 1).bit_length())]
    runs += [(discards[0], cube.layers, workers) for workers in fewer]
    # The first search also pays for imports and a cold disk.
    name = find(cube, model=model, threads=most).run["model"]["name"]
    rows: list[tuple] = []
    for done, (discard, layers, workers) in enumerate(runs):
        if progress:
            progress("study", done, len(runs))
        started, fresh = time.perf_counter(), open_input(source)
        try:
            result = find(fresh, discard=discard, layers=layers, threads=workers, model=model)
        except InputError:
            if discard == discards[0]:
                raise
            # Only the level differs from a search that worked, so it leaves too few pixels.
            continue
        seconds = (time.perf_counter() - started) * u.s
        counts = compare(result, labelled)
        false = counts.rows - counts.true_rows
        rows.append(
            (discard, layers, workers, seconds, counts.true_rows, false, result.run["bottleneck"])
        )
    names = ("discard", "layers", "workers", "time", "true", "false", "bottleneck")
    meta = {
        "format_version": FORMAT_VERSION,
        "input": cube.name,
        "model": name,
        "labels": len(labelled.xyz),
    }
    table = QTable(rows=rows, names=names, meta=meta)
    table["time"].info.format = ".2f"
    return Study(table)


def _plot(table: QTable, path: Path) -> None:
    from matplotlib.figure import Figure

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
    figure.savefig(path, format="png", dpi=130)
