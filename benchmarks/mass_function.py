"""Does the recipe in docs/recipes.md recover the HI mass function of a mock cube?"""

import argparse
import re
from pathlib import Path

import numpy as np

import radiosift
from radiosift.simulate import Mock, Telescope
from radiosift.simulate.galaxies import disc
from radiosift.simulate.population import Galaxy
from radiosift.simulate.surveys import schechter_galaxies

SHAPE = (1024, 256, 256)
TELESCOPE = Telescope(pixel_arcsec=24, channel_hz=60e3, frequency_hz=1.384e9, rms_jy=1e-3)
TRUTH = {"slope": -1.3, "log_knee": 9.9}
GALAXIES, LEAST_LOG_MASS = 2500, 7.6
# Fainter galaxies are below a signal-to-noise of two at any width, and only take time to draw.
FAINTEST_JY_HZ = 150


def recipes():
    """Run the page's imports and definitions."""
    page, names = (Path(__file__).parents[1] / "docs/recipes.md").read_text("utf-8"), {}
    for block in re.findall(r"```python\n((?:import|def|[A-Z_]+) .*?)```", page, re.DOTALL):
        exec(block, names)
    return names


def mock_cube(seed):
    rng, frequencies = np.random.default_rng(seed), TELESCOPE.frequencies(SHAPE[0])
    redshifts = TELESCOPE.rest_frequency_hz / frequencies[[-1, 0]] - 1
    rows = schechter_galaxies(rng, GALAXIES, redshifts, *TRUTH.values(), LEAST_LOG_MASS)
    galaxies = []
    for row in rows[rows["flux_hz"].value > FAINTEST_JY_HZ]:
        frequency = TELESCOPE.rest_frequency_hz / (1 + row["redshift"])
        channel = np.interp(frequency, frequencies, np.arange(SHAPE[0]))
        diameter_pix = row["diameter"].value / TELESCOPE.pixel_arcsec
        particles = int(np.clip(50 * diameter_pix**2, 1000, 100_000))
        galaxies.append(
            Galaxy(
                cloud=disc(rng, particles, row["rotation"].value, row["inclination"].value),
                centre=np.r_[channel, rng.uniform(0, np.array(SHAPE[1:]) - 1)],
                diameter_pix=diameter_pix,
                angle_rad=rng.uniform(0, 2 * np.pi),
                flux_hz=row["flux_hz"].value,
            )
        )
    return Mock(
        shape=SHAPE, telescope=TELESCOPE, extra=tuple(galaxies), seed=seed
    ).cube(), redshifts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(101, 109)))
    mass_function, selection, pulls = recipes()["mass_function"], None, []
    for seed in parser.parse_args().seeds:
        cube, redshifts = mock_cube(seed)
        catalogue = radiosift.find(cube, threads=1).catalogue
        # The mocks have the same noise, so one selection function serves them all.
        selection = selection or radiosift.completeness(cube, galaxies=1000, threads=1)
        area = SHAPE[1] * SHAPE[2] * cube.sky.proj_plane_pixel_area()
        fit = mass_function(catalogue, selection, area, redshifts, np.arange(7.8, 11.3, 0.2))[1]
        pulls.append([(fit[name][0] - true) / fit[name][1] for name, true in TRUTH.items()])
        found = ", ".join(f"{name} {fit[name][0]:.2f} +/- {fit[name][1]:.2f}" for name in TRUTH)
        print(f"Seed {seed}, {len(catalogue)} rows: {found}", flush=True)
    for (name, true), own in zip(TRUTH.items(), np.transpose(pulls), strict=True):
        rms = np.sqrt(np.mean(own**2))
        print(f"{name} is {true}: out by {own.mean():+.2f} errors on average, and {rms:.2f} in rms")


if __name__ == "__main__":
    main()
