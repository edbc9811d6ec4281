"""Are the hosts of mock sources, and of real radio galaxies, found among unrelated galaxies?

The real ones are those of EMU whose hosts RadioGalaxyNET's authors marked (Gupta et al. 2024).
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
from astropy.io import fits
from continuum_association import EMU_BEAM_PIX, MARGIN_PIX, SOFTENING_PIX, TELESCOPE, linear
from merging import search
from mocks import data_folder
from scipy import ndimage
from scipy.spatial import Delaunay, KDTree

import radiosift
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.evaluate.hosts import HostScore
from radiosift.io.tables.reading import read_table
from radiosift.io.tables.writing import write_ecsv
from radiosift.simulate.continuum import MockImage
from radiosift.simulate.surveys import optical_table

EMU_PIXEL_ARCSEC, EMU_SIDE, PICTURES_ACROSS = 2.0, 450, 5
# The first is about that of WISE or SDSS, and the second that of a survey to magnitude 24.5.
DENSITIES = (20_000, 100_000)


def pixels(table, ending=""):
    return np.column_stack([table[f"x{ending}"], table[f"y{ending}"]])


def mock_scores(seed, home):
    """Yield the scores of points, and of extended sources, against each kind of table."""
    mock = radiosift.mock("continuum", seed=seed)
    hdu, truth = mock.hdu(), mock.truth
    rows = radiosift.merge(search(hdu, home)).catalogue
    distance, nearest = KDTree(pixels(truth)).query(pixels(rows))
    extent_pix = truth["extent"].value[nearest] / TELESCOPE.pixel_arcsec
    true_host = np.where(distance < np.hypot(TELESCOPE.beam_pix, extent_pix / 2), nearest, -1)
    is_point = np.where(true_host < 0, rows["kind"] == "compact", truth["kind"][nearest] == "point")
    for density in DENSITIES:
        for hosts, magnitude in (("bright hosts", 21), ("hosts like any galaxy", None)):
            rng = np.random.default_rng(seed)
            table = optical_table(hdu.header, pixels(truth, "_core"), density, rng, 0.1, magnitude)
            matches = radiosift.match(home, table).table[rows["field_id"] - 1]
            score = HostScore.of(matches, true_host, table)
            yield f"Points, {density} a square degree, {hosts}", score[is_point]
            yield f"Extended, {density} a square degree, {hosts}", score[~is_point]


def emu_mosaics(split, count):
    """Yield images of 25 pictures each with fresh noise, and their galaxies' hosts and outlines."""
    pack = dict(np.load(data_folder() / "morphology" / "emu.npz"))
    beam_pix = np.hypot(EMU_BEAM_PIX, SOFTENING_PIX * FWHM_PER_SIGMA)
    telescope = replace(TELESCOPE, beam_pix=beam_pix, pixel_arcsec=EMU_PIXEL_ARCSEC)
    gain = telescope.rms_jy * (beam_pix / EMU_BEAM_PIX) ** 2
    indices, each = np.flatnonzero(pack["split"] == split), PICTURES_ACROSS**2
    for start in range(0, len(indices) - each + 1, each)[:count]:
        shape = (PICTURES_ACROSS * EMU_SIDE,) * 2
        noise, hosts, outlines = (
            MockImage(shape=shape, telescope=telescope, seed=start).hdu(),
            [],
            [],
        )
        for place, index in enumerate(indices[start : start + each]):
            y, x = corner = EMU_SIDE * np.array(divmod(place, PICTURES_ACROSS))
            sky = ndimage.gaussian_filter(linear(pack["images"][index]), SOFTENING_PIX) * gain
            noise.data[..., y : y + EMU_SIDE, x : x + EMU_SIDE] += sky
            for row in pack["galaxies"][pack["galaxies"]["image"] == index]:
                own = pack["masks"][index] == row["number"]
                mask = ndimage.binary_dilation(own, iterations=MARGIN_PIX)
                if 0 < mask.sum() == mask[MARGIN_PIX:-MARGIN_PIX, MARGIN_PIX:-MARGIN_PIX].sum():
                    # The hosts' pixels count from one.
                    hosts.append([x + row["host_x"] - 1, y + row["host_y"] - 1])
                    outlines.append((np.argwhere(mask) + corner)[:, ::-1])
        yield fits.PrimaryHDU(noise.data, noise.header), np.array(hosts), outlines


def emu_scores(split, count, home):
    """A galaxy's match is that of its brightest row. Other rows get hosts at their centres."""
    for number, (hdu, hosts, outlines) in enumerate(emu_mosaics(split, count)):
        folder = search(hdu, home / f"emu-{split}-{number}")
        rows = radiosift.merge(folder).catalogue
        inside = np.array([Delaunay(each).find_simplex(pixels(rows)) >= 0 for each in outlines])
        brightest = np.argmax(inside * rows["flux"].value, axis=1)
        true_host = np.where(inside.any(axis=1), np.arange(len(hosts)), -1)
        # Compact neighbours have no marked hosts, but in a survey they would have some.
        others = rows[~inside.any(axis=0) & (rows["components"] == 1)]
        rng = np.random.default_rng(number)
        errors = np.column_stack([others["x_err"], others["y_err"]])
        places = np.vstack([hosts, rng.normal(pixels(others), errors)])
        # Rows with no known host would teach the match that many sources have none.
        folder = shutil.copytree(folder, home / "known", dirs_exist_ok=True)
        own = read_table(folder / "catalogue.ecsv")
        known = np.r_[rows["field_id"][brightest], others["field_id"]]
        write_ecsv(own[np.isin(own["id"], known)], folder / "catalogue.ecsv")
        for density in DENSITIES:
            for name, magnitude in (("bright hosts", 21), ("hosts like any galaxy", None)):
                table = optical_table(hdu.header, places, density, rng, 0.1, magnitude)
                matches = radiosift.match(folder, table).table
                matches = matches[np.searchsorted(matches["id"], rows["field_id"][brightest])]
                score = HostScore.of(matches, true_host, table)
                yield f"EMU, {density} a square degree, {name}", score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[101, 102, 103])
    parser.add_argument("--split", default="val", help="settings are chosen on `train`")
    parser.add_argument("--mosaics", type=int, default=12, help="of 25 EMU pictures each")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the searches")
    options, scores = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        home = options.keep or Path(scratch)
        found = [each for seed in options.seeds for each in mock_scores(seed, home / f"sky-{seed}")]
        if options.mosaics:
            found += emu_scores(options.split, options.mosaics, home)
    for name, score in found:
        scores.setdefault(name, []).append(score)
    for name, parts in sorted(scores.items(), reverse=True):
        print(f"{name}: {reduce(add, parts)}")


if __name__ == "__main__":
    main()
