"""What the report shows of a spectral-line cube."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from radiosift.core.cube import Cube
from radiosift.core.windows import Window, whole
from radiosift.line.glimpse import Glimpse, glimpse_window, mean_present
from radiosift.products.brightness import product_factor, product_unit
from radiosift.products.findings import LineFindings
from radiosift.products.images import slabs
from radiosift.products.line.cutouts import SourceCutout
from radiosift.products.line.maps import Scale
from radiosift.products.line.noise import noise_map, noise_spectrum
from radiosift.products.line.spectra import SpectrumSums, jy_per_sum
from radiosift.products.report.cleaning import baseline_map, channel_cleaning
from radiosift.products.report.encoding import listed, pack, spelled, velocity_decimals
from radiosift.products.report.leftovers import leftover_map
from radiosift.products.report.page import rows_with_cards, write_page
from radiosift.products.report.rejections import Rejections

_LARGEST_IMAGE = 160
# Of all cards together, which bounds the page and the memory that making it takes.
_MOST_PIXELS = 7_500_000
# Finer pixels than this many to one of the search grid add bytes but no detail.
_OVERSAMPLING = 2
# A rejected candidate is shown with so many beams and channels around it, in so many pixels.
_REJECTED_BEAMS, _REJECTED_REACH, _REJECTED_SIDE = 7, 8, 64


class ReportWriter:
    sky_margin = 0

    def __init__(self, findings: LineFindings, folder: Path) -> None:
        self._findings, self._folder = findings, folder
        self._scale = Scale.physical(findings.cube)
        jy = jy_per_sum(findings.cube)
        self._in_jy = not np.isnan(jy).all()
        self._per_sum = jy if self._in_jy else np.ones(len(jy))
        self._least_stride = max(int(findings.noise.grid.step.min() / _OVERSAMPLING), 1)
        largest = np.argsort([-each.mask.size for each in findings.sources], kind="stable")
        self._rows = rows_with_cards(len(largest), largest)
        self._cards: dict[int, dict[str, Any]] = {row: {} for row in self._rows.tolist()}
        self._largest_image = min(
            _LARGEST_IMAGE, math.isqrt(_MOST_PIXELS // max(len(self._rows), 1))
        )
        self._sums, self._images = SpectrumSums(), dict[str, np.ndarray]()

    def add(self, cutout: SourceCutout) -> None:
        if cutout.row not in self._cards:
            return
        z, y, x = cutout.source.window
        sides = (part.stop - part.start for part in cutout.whole[1:])
        stride = max(-(-max(sides) // self._largest_image), self._least_stride)
        there, here = _sampled(cutout.window, cutout.whole, stride)
        # Unmasked, so that the eye can weigh a source against the noise around it.
        line = cutout.data[cutout.box[0], *here]
        present = ~np.isnan(line)
        width = self._scale.width[z].astype(np.float32)
        intensity = np.tensordot(width, np.where(present, line, 0), 1)
        intensity[~present.any(axis=0)] = np.nan
        self._image("intensity", cutout.whole, stride)[there] = intensity
        found, (there, here) = cutout.moments, _sampled(cutout.extent, cutout.source.window, stride)
        maps = {
            "snr": cutout.sign * found.snr[here],
            "velocity": self._scale.position_at(found.centre[here]),
        }
        for name, values in maps.items():
            self._image(name, cutout.source.window, stride)[there] = values
        if (spectrum := self._sums.add(cutout)) is None:
            return
        per_sum = self._per_sum[cutout.window[0]] * (cutout.flux_scale if self._in_jy else 1)
        self._cards[cutout.row] = {
            "corner": [part.start for part in cutout.whole[::-1]],
            "box": [x.start, y.start],
            "stride": stride,
            "sign": cutout.sign,
            **{name: pack(self._images.pop(name)) for name in list(self._images)},
            "spectrum": pack(spectrum.aperture * per_sum),
            "error": pack(spectrum.error * per_sum),
        }

    def _image(self, name: str, window: Window, stride: int) -> np.ndarray:
        """Give a picture of the source whose tiles are being read."""
        if name not in self._images:
            self._images[name] = np.empty([-((at.start - at.stop) // stride) for at in window[1:]])
        return self._images[name]

    def finish(self) -> None:
        findings, grid = self._findings, self._findings.noise.grid
        stride = -(-max(findings.cube.shape[1:]) // _LARGEST_IMAGE)
        field = whole(findings.cube.shape)
        noise = self._image("noise", field, stride)
        for strip in slabs((1, *findings.cube.shape[1:])):
            there, here = _sampled(strip, field, stride)
            noise[there] = noise_map(findings.noise, *strip[1:])[here]
        beam_pix = float(np.sqrt(np.trace(grid.beam) / 2) * grid.step.mean())
        rejections = Rejections(findings)
        data = {
            "beamPixels": beam_pix,
            "binning": grid.binning,
            "velocityDecimals": velocity_decimals(findings.cube),
            "axis": listed(self._scale.position, 9),
            "units": self._units(findings.cube),
            "noiseMap": pack(noise) | {"stride": stride},
            "noiseSpectrum": listed(noise_spectrum(findings.noise), 4),
            **channel_cleaning(findings.noise),
            "baselines": baseline_map(findings.noise, stride),
            "leftovers": (leftovers := leftover_map(findings, beam_pix)),
            "unlisted": None if leftovers else rejections.peaks(),
            "cards": list(self._cards.values()),
            "rejected": rejections.data(_rejected_cards(findings.cube, rejections.rows)),
        }
        write_page(self._folder, findings, self._rows, findings.cube.shape, data)

    def _units(self, cube: Cube) -> dict[str, str]:
        pixel = spelled(product_unit(cube))
        return {
            "pixel": pixel,
            "axis": spelled(self._scale.units[1]) or "channel",
            "spectrum": "Jy" if self._in_jy else pixel,
        }


def _rejected_cards(cube: Cube, candidates: np.ndarray) -> list[dict[str, Any]]:
    """Show the file's own pixels, since the cleaning may have taken these candidates out."""
    factor, cards = product_factor(cube), []
    for xyz, snr in zip(candidates["xyz"], candidates["snr"], strict=True):
        glimpse, (_, y, x) = Glimpse.at(cube, xyz, snr), glimpse_window(cube, xyz, _REJECTED_BEAMS)
        line, middle = glimpse.line, round(np.clip(xyz[2], 0, cube.shape[0] - 1))
        z = slice(
            max(line.start, middle - _REJECTED_REACH), min(line.stop, middle + _REJECTED_REACH + 1)
        )
        stride = -(-max(y.stop - y.start, x.stop - x.start) // _REJECTED_SIDE)
        card = {
            "corner": [x.start, y.start, glimpse.window[0].start],
            "stride": stride,
            "channels": [z.start, z.stop - 1],
            "intensity": pack(mean_present(cube.read((z, y, x))[:, ::stride, ::stride], 0)),
            "spectrum": pack(glimpse.spectrum * factor[glimpse.window[0]]),
        }
        cards.append(card)
    return cards


def _sampled(part: Window, window: Window, stride: int) -> tuple[tuple[slice, ...], ...]:
    """Of every `stride`th pixel of `window`, find those in `part`: in the sample, and in `part`."""
    there, here = [], []
    for inner, outer in zip(part[1:], window[1:], strict=True):
        there.append(slice(*(-((outer.start - at) // stride) for at in (inner.start, inner.stop))))
        here.append(slice((outer.start - inner.start) % stride, None, stride))
    return tuple(there), tuple(here)
