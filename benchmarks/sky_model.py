"""How well the sky model follows real extended sources, beside the fitted Gaussians alone."""

import os
from pathlib import Path

import numpy as np

import radiosift
from radiosift.products.continuum.maps import GaussianModel
from radiosift.products.continuum.sky_components import sky_components

IMAGES = "mwa_fornaxa", "vla_fornaxa", "scorpio_s17", "jvla_a2744_halo", "vla_hydraa_74"


def main() -> None:
    print("image: components, their flux over the catalogue's, and the misfit; Gaussians | model")
    for name in IMAGES:
        found = radiosift.find(Path(os.environ["RADIOSIFT_DATA"], "continuum", f"{name}.fits"))
        y, x = (slice(0, size) for size in found.mask.shape)
        inside, total = found.mask > 0, found.sources.rows["integrated_flux"].sum()
        light = np.nan_to_num(found.cube.read()[0] - found.noise.background(y, x))[inside]
        cells = []
        for parts in (found.sources.gaussians, sky_components(found)[0]):
            model = GaussianModel(parts, found.noise.beam).read(y, x)[inside]
            misfit = np.linalg.norm(light - model) / np.linalg.norm(light)
            cells.append(
                f"{len(parts)}, {parts['integrated_flux'].sum() / total:.2f}, {misfit:.0%}"
            )
        print(f"{name}: {' | '.join(cells)}")


if __name__ == "__main__":
    main()
