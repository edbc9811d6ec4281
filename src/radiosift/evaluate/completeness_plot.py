"""A picture of a selection function."""

import numpy as np
from astropy.table import QTable
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def plot_completeness(
    injections: QTable, table: QTable, titles: dict[str, str], units: dict[str, str]
) -> Figure:
    """Completeness against flux for each range of the other columns, and every mock source."""
    others = list(titles)[1:]
    figure = Figure(figsize=(4.2 * len(titles), 4), layout="constrained")
    *panels, sources = figure.subplots(1, len(titles), sharex=True)
    for axes, name in zip(panels, others, strict=True):
        _curves(axes, table, name, titles[name], units[name])
    first = others[0]
    for found, label, colour in ((False, "missed", "0.7"), (True, "found", "C0")):
        rows = injections[injections["found"] == found]
        sources.plot(rows["flux"].value, rows[first].value, ".", ms=3, color=colour, label=label)
    scale = "log" if np.all(injections[first] > 0) else "linear"
    sources.set(yscale=scale, ylabel=f"{titles[first]} ({units[first]})")
    sources.legend(markerscale=3)
    for axes in (*panels, sources):
        axes.set(xscale="log", xlabel=f"Flux ({units['flux']})")
        axes.grid(alpha=0.3)
    title = f"{table.meta['input']}: {len(injections)} mock sources"
    figure.suptitle(f"{title}, reliability {table.meta['reliability']:g}", parse_math=False)
    return figure


def _curves(axes: Axes, table: QTable, name: str, title: str, unit: str) -> None:
    for group in table.group_by(f"{name}_min").groups:
        centres, which = np.unique(
            np.sqrt(group["flux_min"] * group["flux_max"]).value, return_inverse=True
        )
        injected, found = (np.bincount(which, group[count]) for count in ("injected", "found"))
        low, high = (group[f"{name}_{end}"][0].value for end in ("min", "max"))
        label = f"{low:.3g} to {high:.3g} {unit}" if low else "points"
        axes.plot(centres, found / injected, "o-", ms=4, label=label)
    axes.set(ylim=(-0.03, 1.03), ylabel="Completeness")
    axes.legend(title=title, loc="lower right", fontsize="small")
