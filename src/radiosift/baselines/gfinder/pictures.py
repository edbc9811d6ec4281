"""gfinder's two pictures: its heat map, and the sky with its sources marked."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class HeatMaps:
    """A gfinder baseline's maps, whose (left, right, bottom, top) edges are `extent` in pixels."""

    probability: np.ndarray
    brightness: np.ndarray
    extent: tuple[float, float, float, float]


def write_heat_pictures(heat: HeatMaps, xyz: np.ndarray, title: str, folder: Path) -> None:
    """`xyz`, shape (n, 3), holds the sources' pixels."""
    from matplotlib.figure import Figure

    for name, image, label, colours in (
        ("heat_map.png", heat.probability, "Highest probability in any channel", "inferno"),
        ("sources.png", heat.brightness, "Brightest voxel, in units of the noise", "gray"),
    ):
        figure = Figure(figsize=(7, 6), layout="constrained")
        axes = figure.subplots()
        low, high = np.quantile(image, [0, 0.999])
        shown = axes.imshow(image, colours, origin="lower", extent=heat.extent, vmin=low, vmax=high)
        figure.colorbar(shown, label=label)
        if image is heat.brightness:
            axes.plot(*xyz.T[:2], "o", ms=12, mfc="none", mec="tab:red")
        axes.set(xlabel="x (pixels)", ylabel="y (pixels)")
        axes.set_title(title, parse_math=False)
        figure.savefig(folder / name, dpi=120)
