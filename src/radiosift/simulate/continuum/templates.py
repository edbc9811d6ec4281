"""Real radio galaxies, as weighted points that can be turned and scaled."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage, spatial

from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.core.statistics import RMS_PER_MEDIAN
from radiosift.errors import InputError
from radiosift.io import open_cube
from radiosift.simulate.continuum.blobs import blob

_FIRST_PIXEL_ARCSEC, _FIRST_BEAM_PIX = 1.8, 3.0
# Half the diagonal of a cut-out: no pixel of a test source is then in any template.
_TEST_RADIUS_DEG = 200 / 3600
_TEST_SPLITS: dict[str, dict[str, str | int]] = {
    "mirabest": {"split": "test", "split_f": "test"},
    "radiogalaxydataset": {"split": "test", "cv_fold": -1},
    "frdeep_v2": {"split": "test"},
}


@dataclass(frozen=True, eq=False)
class RadioGalaxy:
    """Points x + iy in a circle of unit diameter, and the beams across it in the original."""

    places: np.ndarray
    weights: np.ndarray
    beams: float = np.inf

    def blobs(self, rng: np.random.Generator, extent_beams: float) -> np.ndarray:
        """The galaxy at a random angle, never much sharper than it was observed."""
        extent = min(extent_beams, 1.3 * self.beams)
        places = self.places.conj() if rng.random() < 0.5 else self.places
        places = places * extent * np.exp(2j * np.pi * rng.random())
        cell = max(0.4, extent / 24)
        column, row = (np.rint((part + extent) / cell) for part in (places.real, places.imag))
        owner = (row * (column.max() + 1) + column).astype(int)
        weight, x, y = (
            np.bincount(owner, self.weights * part) for part in (1, places.real, places.imag)
        )
        width, used = FWHM_PER_SIGMA * cell / np.sqrt(12), weight > 0
        return blob((x + 1j * y)[used] / weight[used], width, width, 0, weight[used])


def _from_pixels(image: np.ndarray, beam_pix: float | None = None) -> RadioGalaxy:
    y, x = np.nonzero(image > 0)
    places = x - (x.min() + x.max()) / 2 + 1j * (y - (y.min() + y.max()) / 2)
    diameter = 2 * np.abs(places).max() + 1
    beams = diameter / beam_pix if beam_pix else np.inf
    return RadioGalaxy(places / diameter, image[y, x].astype(float), beams)


def read_radio_galaxies(folder: Path, *, held_out: bool | None = None) -> tuple[RadioGalaxy, ...]:
    """One template for each FITS image in a folder; each must be zero or blank off the source.

    Every third is held out of training. `held_out` selects those, the others or (None) all.
    """
    paths = sorted(folder.glob("*.fits"))
    if not paths:
        raise InputError(f"{folder} has no FITS files. Give a folder of radio galaxy images.")
    galaxies = []
    for number, path in enumerate(paths):
        if held_out in (None, number % 3 == 1):
            cube = open_cube(path)
            if cube.shape[0] > 1 or not np.any((image := np.nan_to_num(cube.read()[0])) > 0):
                raise InputError(f"{path} is not an image of a source. Take it out of the folder.")
            galaxies.append(_from_pixels(image))
    return tuple(galaxies)


def read_first(folder: Path, *, held_out: bool | None = None) -> tuple[RadioGalaxy, ...]:
    """The bright FIRST sources of `mirabest.npz` that lie in no morphology test set.

    `folder` holds the three morphology sets. Every fifth source is held out of training.
    """
    tested = []
    for name, splits in _TEST_SPLITS.items():
        with np.load(folder / f"{name}.npz") as data:
            chosen = np.any([data[key] == value for key, value in splits.items()], axis=0)
            tested.append(_directions(data["ra"], data["dec"])[chosen])
    with np.load(folder / "mirabest.npz") as data:
        gaps, _ = spatial.KDTree(np.vstack(tested)).query(_directions(data["ra"], data["dec"]))
        images, sizes = data["flux"], data["size_arcsec"]
    free = np.flatnonzero(np.degrees(gaps) > _TEST_RADIUS_DEG)
    cleaned = (
        _central_source(np.nan_to_num(images[row]), sizes[row] / _FIRST_PIXEL_ARCSEC)
        for row in free
        if held_out in (None, row % 5 == 1)
    )
    return tuple(_from_pixels(image, _FIRST_BEAM_PIX) for image in cleaned if image.any())


def _directions(ra_deg: np.ndarray, dec_deg: np.ndarray) -> np.ndarray:
    ra, dec = np.radians(ra_deg), np.radians(dec_deg)
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])


def _central_source(image: np.ndarray, size_pix: float) -> np.ndarray:
    """The islands within the source's catalogued size; nothing, if noise would show in them."""
    rms = RMS_PER_MEDIAN * np.median(np.abs(image))
    islands, _ = ndimage.label(image > 2.5 * rms)
    y, x = np.indices(image.shape) - (np.array(image.shape)[:, None, None] - 1) / 2
    seeds = (image > 6 * rms) & (np.hypot(x, y) < size_pix / 2 + _FIRST_BEAM_PIX)
    source = np.where(np.isin(islands, islands[seeds]), image, 0)
    cut_off = source[[0, -1]].any() or source[:, [0, -1]].any()
    return source * (source.max() > 15 * rms > 0 and not cut_off)
