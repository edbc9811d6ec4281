"""The public sets in RADIOSIFT_DATA, and what the morphology benchmarks make of them."""

import os
from pathlib import Path

import numpy as np
from astropy.coordinates import SkyCoord
from scipy import ndimage

from radiosift.morphology.pictures import BEAM_PIX
from radiosift.morphology.selecting import SAME_SOURCE_ARCSEC

FOLDER = Path(os.environ["RADIOSIFT_DATA"], "morphology")
GALAXIES, MIRABEST, FRDEEP, SAMUDRE = (
    FOLDER / f"{name}.npz" for name in ("radiogalaxydataset", "mirabest", "frdeep_v2", "samudre")
)
CONFIDENT = ("confident=True", "class!=hybrid")
TWIN_ARCSEC = 10


def load(path):
    with np.load(path) as arrays:
        return dict(arrays)


def nearest(these, those):
    """For each source of one set, the nearest of another, and its distance in arcsec."""
    here, there = (SkyCoord(each["ra"], each["dec"], unit="deg") for each in (these, those))
    index, distance, _ = here.match_to_catalog_sky(there)
    return index, distance.arcsec


def apart(these, those):
    return nearest(these, those)[1] > SAME_SOURCE_ARCSEC


def test_positions(sets, fold=None):
    """List the sources of every set's test, and those of one of RadioGalaxyDataset's folds."""
    chosen = [
        np.isin(each["cv_fold"], [-1, -1 if fold is None else fold])
        if "cv_fold" in each
        else each["split"] == "test"
        for each in sets
    ]
    return {
        name: np.concatenate([each[name][rows] for each, rows in zip(sets, chosen, strict=True)])
        for name in ("ra", "dec")
    }


def compact_sources(count, seed, side=150):
    """Unclipped, from 6 to 300 times the noise and up to a tenth wider than the beam."""
    rng, sigma = np.random.default_rng(seed), BEAM_PIX / 2.355
    images = []
    for _ in range(count):
        noise = ndimage.gaussian_filter(rng.normal(size=(side, side)), sigma * rng.uniform(0.6, 1))
        y, x = np.indices(noise.shape) - (side - 1) / 2 - rng.normal(0, 0.5, (2, 1, 1))
        turned = (x + 1j * y) * np.exp(2j * np.pi * rng.random())
        square = (turned.real / rng.uniform(1, 1.1)) ** 2 + turned.imag**2
        peak = 6 * 50 ** rng.random()
        images.append(1.5e-4 * (noise / noise.std() + peak * np.exp(-square / 2 / sigma**2)))
    return np.array(images, np.float32)
