"""A picture of a selection function."""

import numpy as np
from astropy.table import QTable
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def plot_completeness(injections: QTable, table: QTable) -> Figure:
    """Completeness against flux for each range of width and of size, and every mock galaxy."""
    figure = Figure(figsize=(12.5, 4), layout="constrained")
    by_width, by_size, galaxies = figure.subplots(1, 3, sharex=True)
    _curves(by_width, table, "w20", "W20", "km/s")
    _curves(by_size, table, "diameter", "HI diameter", "arcsec")
    for found, label, colour in ((False, "missed", "0.7"), (True, "found", "C0")):
        rows = injections[injections["found"] == found]
        galaxies.plot(rows["flux"].value, rows["w20"].value, ".", ms=3, color=colour, label=label)
    galaxies.set(yscale="log", ylabel="W20 (km/s)")
    galaxies.legend(markerscale=3)
    for axes in (by_width, by_size, galaxies):
        axes.set(xscale="log", xlabel="Flux (Jy km/s)")
        axes.grid(alpha=0.3)
    title = f"{table.meta['input']}: {len(injections)} mock galaxies"
    figure.suptitle(f"{title}, reliability {table.meta['reliability']:g}", parse_math=False)
    return figure


def _curves(axes: Axes, table: QTable, name: str, title: str, unit: str) -> None:
    for group in table.group_by(f"{name}_min").groups:
        centres, which = np.unique(
            np.sqrt(group["flux_min"] * group["flux_max"]).value, return_inverse=True
        )
        injected, found = (np.bincount(which, group[count]) for count in ("injected", "found"))
        low, high = (group[f"{name}_{end}"][0].value for end in ("min", "max"))
        axes.plot(centres, found / injected, "o-", ms=4, label=f"{low:.3g} to {high:.3g} {unit}")
    axes.set(ylim=(-0.03, 1.03), ylabel="Completeness")
    axes.legend(title=title)
