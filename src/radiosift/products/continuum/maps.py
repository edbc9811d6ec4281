"""Maps the size of the image, which are made and written in strips."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from radiosift.continuum.measure.footprints import Apparent, read_image
from radiosift.continuum.runs import read_labels
from radiosift.core.gaussians import add_gaussians
from radiosift.io.wcs.product_headers import Headers, content_cards
from radiosift.products.brightness import product_factor, product_unit
from radiosift.products.findings import ImageFindings
from radiosift.products.images import stream_image
from radiosift.products.tiled import write_tiled

_MASK_TILE_PIXELS = 2**16
# A Gaussian is drawn until it falls below this share of the noise, or of its own peak.
_FLOOR = 1e-3


class GaussianModel:
    """The sum of some Gaussians, drawn on demand."""

    def __init__(self, gaussians: np.ndarray, beam: np.ndarray) -> None:
        self.shown = shown = Apparent.of(gaussians, beam)
        heights = np.abs(shown.peaks) + 1e-30
        self._floor = _FLOOR * np.fmax(np.fmin(gaussians["rms"], heights), 1e-6 * heights)
        self.reach = shown.reach(np.log(heights / self._floor))

    def read(self, y: slice, x: slice, chosen: np.ndarray | None = None) -> np.ndarray:
        """In the image's unit. `chosen` saves the search for the Gaussians that meet the window."""
        image = np.zeros((y.stop - y.start, x.stop - x.start), np.float32)
        chosen = self.shown.meeting(self.reach, y, x) if chosen is None else chosen
        add_gaussians(image, *self.shown.part(chosen, (x.start, y.start)), self._floor[chosen])
        return image


def write_mask(findings: ImageFindings, folder: Path) -> None:
    runs, (_, rows, columns) = findings.sources.runs.copy(), findings.cube.shape
    runs["source"] = findings.ids[runs["source"]] - 1
    height = min(max(_MASK_TILE_PIXELS // columns, 1), rows)
    tiles = (
        ((number, 0), read_labels(runs, slice(top, min(top + height, rows)), slice(0, columns)))
        for number, top in enumerate(range(0, rows, height))
    )
    shape, tile = np.array([rows, columns]), np.array([height, columns])
    write_tiled(folder / "mask.fits", shape, tile, tiles, Headers(findings.cube).sky())


def write_noise(findings: ImageFindings, folder: Path) -> None:
    note = "The rms noise of each pixel."
    _write(findings, folder / "noise-map.fits", note, lambda _, y, x: findings.noise.rms(y, x))


def write_background(findings: ImageFindings, folder: Path) -> None:
    background, note = findings.noise.background, "The level that was taken for empty sky."
    _write(findings, folder / "background.fits", note, lambda _, y, x: background(y, x))


def write_model(findings: ImageFindings, folder: Path) -> None:
    model = GaussianModel(findings.sources.gaussians, findings.noise.beam)
    note = "The Gaussians of the catalogue's sources, as the beam shows them."
    _write(findings, folder / "model.fits", note, lambda _, y, x: model.read(y, x))


def write_residual(findings: ImageFindings, folder: Path) -> None:
    model = GaussianModel(findings.sources.gaussians, findings.noise.beam)

    def residual(data: np.ndarray, y: slice, x: slice) -> np.ndarray:
        return data - findings.noise.background(y, x) - model.read(y, x)

    _write(findings, folder / "residual.fits", "The image less background and model.", residual)


def _write(
    findings: ImageFindings,
    path: Path,
    note: str,
    make: Callable[[np.ndarray, slice, slice], np.ndarray],
) -> None:
    """`make` is given a strip of the image and its place. The map is blank where the image is."""
    cube, (factor,) = findings.cube, product_factor(findings.cube)

    def read(window: tuple[slice, slice, slice]) -> np.ndarray:
        data = read_image(cube, *window[1:])
        values = make(data, *window[1:]) * factor
        values[np.isnan(data)] = np.nan
        return values

    cards = Headers(cube).sky() | content_cards(product_unit(cube), notes=[note])
    stream_image(path, cube.shape, read, cards)
