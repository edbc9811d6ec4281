"""Gather what the page shows. The browser does the drawing, so that writing stays fast."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from radiosift.cube import Cube
from radiosift.products.brightness import product_unit
from radiosift.products.cutouts import Cutout
from radiosift.products.findings import LineFindings
from radiosift.products.maps import Scale
from radiosift.products.noise import noise_map, noise_spectrum
from radiosift.products.report.graticule import graticule
from radiosift.products.report.packing import listed, pack
from radiosift.products.spectra import jy_per_sum, measure_spectrum
from radiosift.products.tables import plain_values
from radiosift.source import Quality

_ASSETS = Path(__file__).with_name("assets")
_LARGEST_IMAGE = 160
# Finer pixels than this many to one of the search grid add bytes but no detail.
_OVERSAMPLING = 2


class ReportWriter:
    sky_margin = 0

    def __init__(self, findings: LineFindings, folder: Path) -> None:
        self._findings, self._path = findings, folder / "report.html"
        self._scale = Scale.physical(findings.cube)
        jy = jy_per_sum(findings.cube)
        self._in_jy = not np.isnan(jy).all()
        self._per_sum = jy if self._in_jy else np.ones(len(jy))
        self._least_stride = max(int(findings.noise.grid.step.min() / _OVERSAMPLING), 1)
        self._cards: list[dict[str, Any]] = [{} for _ in findings.sources]

    def add(self, cutout: Cutout) -> None:
        z, y, x = cutout.source.window
        stride = max(-(-max(cutout.data.shape[1:]) // _LARGEST_IMAGE), self._least_stride)
        # Unmasked, so that the eye can weigh a source against the noise around it.
        line = cutout.data[cutout.box[0], ::stride, ::stride]
        present = ~np.isnan(line)
        width = self._scale.width[z].astype(np.float32)
        intensity = np.tensordot(width, np.where(present, line, 0), 1)
        intensity[~present.any(axis=0)] = np.nan
        found, spectrum = cutout.moments, measure_spectrum(cutout)
        per_sum = self._per_sum[cutout.window[0]]
        self._cards[cutout.id - 1] = {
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
        from jinja2 import Environment, FileSystemLoader, StrictUndefined

        findings = self._findings
        environment = Environment(
            loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined
        )
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        page = environment.get_template("report.html").render(
            name=findings.cube.name,
            shape=findings.cube.shape,
            run=findings.run,
            record=json.dumps(findings.run, indent=2),
            count=len(findings.sources),
            candidates=len(findings.chances),
            data=self._data(),
            asset=lambda name: (_ASSETS / name).read_text(encoding="utf-8"),
        )
        # A file name need not be valid Unicode.
        self._path.write_text(page, encoding="utf-8", errors="replace")

    def _data(self) -> dict[str, Any]:
        findings, scale = self._findings, self._scale
        cube, grid = findings.cube, findings.noise.grid
        stride = -(-max(cube.shape[1:]) // _LARGEST_IMAGE)
        return {
            "shape": cube.shape,
            "beam": None if cube.beam_pix is None else cube.beam_pix.tolist(),
            "beamPixels": float(np.sqrt(np.trace(grid.beam) / 2) * grid.step.mean()),
            "axis": listed(scale.position, 9),
            "units": self._units(cube),
            "flags": {str(flag.value): str(flag.name) for flag in Quality},
            "graticule": graticule(cube),
            "noiseMap": pack(noise_map(findings.noise)[::stride, ::stride]) | {"stride": stride},
            "noiseSpectrum": listed(noise_spectrum(findings.noise), 4),
            "chances": [listed(column, 5) for column in findings.chances.T],
            "columns": [
                {
                    "name": name,
                    "unit": _spelled(column.info.unit),
                    "about": column.info.description or "",
                    "values": listed(plain_values(column), 9),
                }
                for name, column in findings.catalogue.columns.items()
            ],
            "cards": self._cards,
        }

    def _units(self, cube: Cube) -> dict[str, str]:
        pixel = _spelled(product_unit(cube))
        return {
            "pixel": pixel,
            "axis": _spelled(self._scale.units[1]) or "channel",
            "spectrum": "Jy" if self._in_jy else pixel,
        }


def _spelled(unit: object) -> str:
    return "" if unit is None else str(unit).replace(" / ", "/")
