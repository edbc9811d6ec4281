"""What the report shows of a spectral-line cube."""

from pathlib import Path
from typing import Any

import numpy as np

from radiosift.core.cube import Cube
from radiosift.products.brightness import product_unit
from radiosift.products.findings import LineFindings
from radiosift.products.line.cutouts import SourceCutout
from radiosift.products.line.maps import Scale
from radiosift.products.line.noise import noise_map, noise_spectrum
from radiosift.products.line.spectra import jy_per_sum, measure_spectrum
from radiosift.products.report.encoding import listed, pack
from radiosift.products.report.page import rows_with_cards, spelled, write_page

_LARGEST_IMAGE = 160
# Finer pixels than this many to one of the search grid add bytes but no detail.
_OVERSAMPLING = 2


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
        self._cards: dict[int, dict[str, Any]] = {row + 1: {} for row in self._rows.tolist()}

    def add(self, cutout: SourceCutout) -> None:
        if cutout.id not in self._cards:
            return
        z, y, x = cutout.source.window
        stride = max(-(-max(cutout.data.shape[1:]) // _LARGEST_IMAGE), self._least_stride)
        # Unmasked, so that the eye can weigh a source against the noise around it.
        line = cutout.data[cutout.box[0], ::stride, ::stride]
        present = ~np.isnan(line)
        width = self._scale.width[z].astype(np.float32)
        intensity = np.tensordot(width, np.where(present, line, 0), 1)
        intensity[~present.any(axis=0)] = np.nan
        found, spectrum = cutout.moments, measure_spectrum(cutout)
        per_sum = self._per_sum[cutout.window[0]] * (cutout.flux_scale if self._in_jy else 1)
        self._cards[cutout.id] = {
            "corner": [part.start for part in cutout.window[::-1]],
            "box": [x.start, y.start],
            "stride": stride,
            "sign": cutout.sign,
            "intensity": pack(intensity),
            "snr": pack(cutout.sign * found.snr[::stride, ::stride]),
            "velocity": pack(self._scale.position_at(found.centre[::stride, ::stride])),
            "spectrum": pack(spectrum.aperture * per_sum),
            "error": pack(spectrum.error * per_sum),
        }

    def finish(self) -> None:
        findings, grid = self._findings, self._findings.noise.grid
        stride = -(-max(findings.cube.shape[1:]) // _LARGEST_IMAGE)
        data = {
            "beamPixels": float(np.sqrt(np.trace(grid.beam) / 2) * grid.step.mean()),
            "axis": listed(self._scale.position, 9),
            "units": self._units(findings.cube),
            "noiseMap": pack(noise_map(findings.noise)[::stride, ::stride]) | {"stride": stride},
            "noiseSpectrum": listed(noise_spectrum(findings.noise), 4),
            "cards": list(self._cards.values()),
        }
        write_page(self._folder, findings, self._rows, findings.cube.shape, data)

    def _units(self, cube: Cube) -> dict[str, str]:
        pixel = spelled(product_unit(cube))
        return {
            "pixel": pixel,
            "axis": spelled(self._scale.units[1]) or "channel",
            "spectrum": "Jy" if self._in_jy else pixel,
        }
