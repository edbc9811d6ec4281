"""gfinder's two pictures: its heat map, and the sky with its sources marked."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from radiosift.products.findings import LineFindings


def write_heat_pictures(findings: LineFindings, folder: Path) -> None:
    assert findings.heat is not None
    heat = findings.heat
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
            x, y = findings.catalogue["x"], findings.catalogue["y"]
            axes.plot(x, y, "o", ms=12, mfc="none", mec="tab:red")
        axes.set(xlabel="x (pixels)", ylabel="y (pixels)")
        axes.set_title(findings.cube.name, parse_math=False)
        figure.savefig(folder / name, dpi=120)
