"""Forced fluxes and light curves: against Selavy, on steady mock sources, and on faint discs."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table

import radiosift
from radiosift.core.beam import ellipse_matrix
from radiosift.core.gaussians import add_gaussians, peak_of
from radiosift.io.tables.reading import column
from radiosift.simulate import Mock, Telescope
from radiosift.simulate.continuum import MockImage
from radiosift.simulate.galaxies import disc
from radiosift.simulate.population import Galaxy

TELESCOPE = Telescope(beam_pix=4, pixel_arcsec=1.5, channel_hz=1e8, rms_jy=1e-4)
SPACING = 50
# Each scene is the target's Gaussians, then its neighbour's, as (along, flux in sigma, FWHM).
# Lengths are in the usual beam.
SCENES = {
    "3 sigma": ([(0, 3, 0)], []),
    "5 sigma": ([(0, 5, 0)], []),
    "20 sigma": ([(0, 20, 0)], []),
    "1000 sigma": ([(0, 1000, 0)], []),
    "5 sigma beside 500": ([(0, 5, 0)], [(1.5, 500, 0)]),
    "20 sigma beside 2000": ([(0, 20, 0)], [(1.5, 2000, 0)]),
    "100 sigma beside 10000": ([(0, 100, 0)], [(1.5, 10000, 0)]),
    "2 beams wide": ([(0, 60, 2)], []),
    "double": ([(-1.5, 80, 1.4), (1.5, 60, 1.4)], []),
}


def selavy_ratios(folder):
    """Give our fluxes over Selavy's, and ours in sigma where it has none, for each kind of --at."""
    paths = sorted(folder.glob("vast_epoch?.fits"))
    lists = [np.loadtxt(path.with_suffix(".selavy.txt"), usecols=(5, 6, 12)) for path in paths]
    deep = radiosift.find(paths[1])
    places = SkyCoord(deep.catalogue["ra"], deep.catalogue["dec"])
    found = {}
    for name, at in (("table", SkyCoord(*lists[1].T[:2], unit="deg")), ("folder", deep)):
        epochs = radiosift.light_curves(paths, at=at).epochs
        targets, ratios, absent = places if at is deep else at, [], []
        for row in epochs:
            ra, dec, mjy = lists[paths.index(Path(row["input"]))].T
            apart = targets[row["target_row"] - 1].separation(SkyCoord(ra, dec, unit="deg"))
            if apart.min() < 3 * u.arcsec:
                ratios.append(row["flux"].to_value(u.mJy) / mjy[apart.argmin()])
            else:
                absent.append(float(row["flux"] / row["flux_err"]))
        found[name] = np.array(ratios), np.array(absent)
    return found


def steady_sky(scenes, copies, seed):
    """Lay out copies of some scenes. Give the targets, all the Gaussians, and the image's side."""
    rng, names = np.random.default_rng(seed), np.repeat(list(scenes), copies)
    across = int(np.ceil(np.sqrt(len(names))))
    xy = (np.column_stack(np.divmod(rng.permutation(len(names)), across)) + 1) * float(SPACING)
    xy += rng.random(xy.shape)
    gaussians = []
    for name, place, angle in zip(names, xy, rng.uniform(0, 2 * np.pi, len(xy)), strict=True):
        step = TELESCOPE.beam_pix * np.array([np.cos(angle), np.sin(angle)])
        for along, flux, size in (*scenes[name][0], *scenes[name][1]):
            gaussians.append((*(place + along * step), flux, size * TELESCOPE.beam_pix))
    flux = [sum(each[1] for each in scenes[name][0]) * TELESCOPE.rms_jy for name in names]
    targets = Table({"x": xy[:, 0], "y": xy[:, 1], "scene": names, "truth": flux})
    return targets, np.array(gaussians), (across + 1) * SPACING


def observe(gaussians, side, telescope, seed):
    hdu = MockImage(shape=(side, side), telescope=telescope, seed=seed).hdu()
    pixels, beam = hdu.data[0].astype(np.float32), telescope.beam_matrix
    ellipses = beam + np.array([ellipse_matrix(size, size, 0) for size in gaussians[:, 3]])
    peaks = peak_of(gaussians[:, 2] * TELESCOPE.rms_jy, ellipses, beam)
    add_gaussians(pixels, gaussians[:, :2], peaks, ellipses, 1e-3 * telescope.rms_jy)
    hdu.header["MJD-OBS"] = 60000 + seed % 1000
    return fits.PrimaryHDU(pixels[None], hdu.header)


def steady_sources(scenes, copies, epochs, seed, noise_power=1.1, beams_vary=False):
    """Give, for each kind of --at and each scene: scatter over error, mean flux over truth, and
    the share of the targets that are followed. A folder lacks those that its search missed."""
    targets, gaussians, side = steady_sky(scenes, copies, seed)
    rng, usual = np.random.default_rng(seed), replace(TELESCOPE, noise_power=noise_power)
    images = []
    for number in range(epochs):
        width, ratio, angle = rng.uniform([3.4, 1, 0], [4.4, 1.4, 180])
        other = replace(usual, beam_pix=width, beam_ratio=ratio, beam_pa_deg=angle)
        images.append(observe(gaussians, side, other if beams_vary else usual, seed + number))
    deep = replace(usual, rms_jy=usual.rms_jy / 4)
    deep = radiosift.find(observe(gaussians, side, deep, seed + epochs))
    apart = np.hypot(*(np.subtract.outer(targets[a], deep.catalogue[a]) for a in "xy"))
    figures = {}
    for name, at, rows in (("table", targets, slice(None)), ("folder", deep, apart.argmin(axis=1))):
        table = radiosift.light_curves(images, at=at).variability[rows]
        eta, flux = column(table, "eta"), column(table, "flux_weighted")
        listed = (apart.min(axis=1) < TELESCOPE.beam_pix / 2) | (at is targets)
        for scene in scenes:
            own = listed & (targets["scene"] == scene)
            figures[name, scene] = (
                np.sqrt(eta[own].mean()),
                np.mean(flux[own] / targets["truth"][own]),
                own.sum() / copies,
            )
    return figures


def faint_discs(beams, seed, side=9, snr=2.5):
    """Give, by what the table holds, the mean forced flux over the truth, its error, and the
    scatter over the errors, for discs whose FWHM is so many beams."""
    rng, telescope = np.random.default_rng(seed), Telescope(beam_pix=3.2, channel_hz=45e3)
    spacing = round(telescope.beam_pix * (5 + 3 * beams))
    galaxies = [
        Galaxy(
            cloud=disc(rng, 1500, rng.uniform(40, 100), np.degrees(np.arccos(rng.uniform(0.2, 1)))),
            centre=np.array([30 + 55 * z, spacing * (y + 1), spacing * (x + 1)]) + rng.random(3),
            diameter_pix=2 * beams * telescope.beam_pix,
            angle_rad=rng.uniform(0, np.pi),
            snr=snr,
        )
        for z, y, x in np.ndindex(3, side, side)
    ]
    shape = 170, *[spacing * (side + 1)] * 2
    mock = Mock(shape=shape, telescope=telescope, extra=tuple(galaxies), seed=seed)
    cube, truth, figures = mock.cube(), mock.truth, {}
    for name, columns in (
        ("w20", ["w20"]),
        ("w20, diameter", ["w20", "diameter"]),
        ("w20, major, minor, pa", ["w20", "major", "minor", "pa"]),
    ):
        found = radiosift.find(cube, at=truth["x", "y", "z", *columns]).catalogue
        flux, error, true = column(found, "flux"), column(found, "flux_err"), column(truth, "flux")
        ratios = flux / true
        scatter = np.std((flux - ratios.mean() * true) / error)
        figures[name] = ratios.mean(), ratios.std() / np.sqrt(len(ratios)), scatter
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["selavy", "steady", "discs"])
    parser.add_argument("--seed", type=int, default=9000)
    options = parser.parse_args()
    if "selavy" in options.parts:
        folder = Path(os.environ["RADIOSIFT_DATA"], "continuum")
        for name, (ratios, absent) in selavy_ratios(folder).items():
            print(
                f"{name}: {len(ratios)} fluxes are {ratios.min():.4f} to {ratios.max():.4f} of "
                f"Selavy's; {len(absent)} that it lacks are within {abs(absent).max():.1f} sigma"
            )
    if "steady" in options.parts:
        for label, settings in (
            ("one beam", {}),
            ("changing beams", {"beams_vary": True}),
            ("white noise smoothed by the beam", {"noise_power": 2}),
        ):
            print(f"{label}: scatter over error, flux over truth, share followed")
            figures = steady_sources(SCENES, 40, 8, options.seed, **settings)
            for scene in SCENES:
                cells = (
                    "{}: {:.2f} {:.3f} {:4.0%}".format(name, *figures[name, scene])
                    for name in ("table", "folder")
                )
                print(f"  {scene:24}", *cells, sep="   ", flush=True)
    if "discs" in options.parts:
        for beams in (0.1, 1, 2):
            cubes = [faint_discs(beams, options.seed + n, 12) for n in range(3)]
            for name in cubes[0]:
                ratio, error, scatter = np.mean([each[name] for each in cubes], axis=0)
                error /= np.sqrt(len(cubes))
                print(
                    f"FWHM of {beams} beams, given {name}: {ratio:.3f} +- {error:.3f} of the flux; "
                    f"scatter over error {scatter:.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
