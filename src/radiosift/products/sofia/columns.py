"""A source in the columns of SoFiA's catalogue.

Position, flux, widths, kinematic angle and errors are radiosift's measurements in SoFiA's units.
The columns that describe the pixels of the mask follow SoFiA's definitions.
"""

from typing import NamedTuple

import numpy as np

from radiosift.core.quality import Quality
from radiosift.core.spectral_axis import line_width
from radiosift.io.tables.writing import plain_values
from radiosift.line.source import Source
from radiosift.products.brightness import product_factor
from radiosift.products.findings import LineFindings
from radiosift.products.line.cutouts import SourceCutout
from radiosift.products.line.spectra import Spectrum
from radiosift.products.sofia.pixel_sums import PixelSums
from radiosift.products.sofia.units import Units

# These four bits mean the same in both programs.
_SHARED_FLAGS = Quality.SKY_EDGE | Quality.BAND_EDGE | Quality.TOUCHES_BLANK | Quality.BLENDED

Row = dict[str, float | int | str]


class SofiaColumn(NamedTuple):
    name: str
    kind: type
    unit: str
    ucd: str


class Columns:
    def __init__(self, findings: LineFindings, units: Units) -> None:
        self._cube, self._step, self._units = findings.cube, findings.noise.grid.step, units
        self._factor = product_factor(findings.cube)
        self._probability = plain_values(findings.catalogue["probability"])
        equatorial = self._cube.sky.wcs.lngtyp == "RA"
        self._sky = {"ra": "pos.eq.ra", "dec": "pos.eq.dec"}
        if not equatorial:
            self._sky = {"l": "pos.galactic.lon", "b": "pos.galactic.lat"}

    @property
    def fields(self) -> list[SofiaColumn]:
        units, density = self._units, "phot.flux.density"

        def pixels(pattern: str, kind: type, ucd: str = "{}") -> list[tuple]:
            return [
                (pattern.format(a), kind, "pix", ucd.format(f"pos.cartesian.{a}")) for a in "xyz"
            ]

        def world(suffix: str) -> list[tuple]:
            sky = [(name + suffix, float, "deg", ucd) for name, ucd in self._sky.items()]
            return [*sky, (units.axis_name + suffix, float, units.axis, units.axis_ucd)]

        edges = [pixels(f"{{}}_{end}", int, f"{{}};stat.{end}") for end in ("min", "max")]
        ellipse = (("maj", "pix", "phys.angSize"), ("min", "pix", "phys.angSize"))
        fields = [
            ("name", str, "", "meta.id"),
            ("id", int, "", "meta.id"),
            *pixels("{}", float),
            *(each for pair in zip(*edges, strict=True) for each in pair),
            ("n_pix", int, "", "meta.number;instr.pixel"),
            ("f_min", float, units.pixel, f"{density};stat.min"),
            ("f_max", float, units.pixel, f"{density};stat.max"),
            ("f_sum", float, units.flux, "phot.flux"),
            ("rel", float, "", "stat.probability"),
            ("flag", int, "", "meta.code.qual"),
            ("fill", float, "", "stat.filling"),
            ("mean", float, units.pixel, f"{density};stat.mean"),
            ("std", float, units.pixel, "stat.stdev"),
            ("skew", float, "", "stat.param"),
            ("kurt", float, "", "stat.param"),
            ("rms", float, units.pixel, "instr.det.noise"),
            *((name, float, units.axis, "spect.line.width") for name in ("w20", "w50", "wm50")),
            *(
                (f"{fit}_{name}", float, unit, ucd)
                for fit in ("ell", "ell3s")
                for name, unit, ucd in (*ellipse, ("pa", "deg", "pos.posAng"))
            ),
            ("kin_pa", float, "deg", "pos.posAng"),
            *pixels("err_{}", float, "stat.error;{}"),
            ("err_f_sum", float, units.flux, "stat.error;phot.flux"),
            *world(""),
            *pixels("{}_peak", int),
            *world("_peak"),
        ]
        return [SofiaColumn(*each) for each in fields]

    def empty_rows(self, count: int) -> np.ndarray:
        kinds = [(each.name, object if each.kind is str else each.kind) for each in self.fields]
        return np.zeros(count, kinds)

    def row(self, cutout: SourceCutout, sums: PixelSums, found: Spectrum) -> Row:
        """`cutout` is the source's last tile."""
        source, line, units = cutout.source, cutout.source.line, self._units
        channel = round(line.z.value)
        width = units.scale.width[channel]
        to_flux = self._factor[channel] * units.per_sum[channel] * width * units.scale_at(cutout)
        spectrum = cutout.sign * found.in_mask[cutout.box[0]]
        peak = np.r_[sums.peak_xy, source.window[0].start + spectrum.argmax()]
        row: Row = {
            "name": cutout.name,
            "id": cutout.id,
            "n_pix": found.pixels.sum(),
            "f_sum": line.integrated_flux.value * to_flux,
            "err_f_sum": line.integrated_flux.error * to_flux,
            "rel": self._probability[cutout.row],
            "flag": int(source.flags & _SHARED_FLAGS),
            "fill": found.pixels.sum() / source.mask.size,
            "rms": source.rms * self._factor[channel],
            "w20": line.w20.value * width,
            "w50": line.w50.value * width,
            "wm50": mean_flux_width(spectrum) * width,
            "kin_pa": self.kinematic_angle_deg(source),
        }
        centre = (line.x, line.y, line.z)
        for name, estimate, part, top in zip("xyz", centre, source.window[::-1], peak, strict=True):
            row |= {name: estimate.value, f"err_{name}": estimate.error, f"{name}_peak": top}
            row |= {f"{name}_min": part.start, f"{name}_max": part.stop - 1}
        for suffix, (x, y, z) in (("", line.xyz), ("_peak", peak)):
            lon, lat = self._cube.sky.wcs_pix2world(
                *self._cube.on_sky_grid(np.c_[[x, y]], z)[:, 0], 0
            )
            sky = (lon % 360, lat) if self._cube.has_sky else (np.nan, np.nan)
            world = (*sky, units.scale.position_at(z))
            names = (name + suffix for name in (*self._sky, units.axis_name))
            row |= dict(zip(names, map(float, world), strict=True))
        return row | sums.ellipses() | sums.statistics()

    def kinematic_angle_deg(self, source: Source) -> float:
        """Anticlockwise from +y in the pixels, to the side in later channels; -1 if unknown."""
        on_grid = source.line.kinematic_angle.value
        dx, dy = self._step * [np.cos(on_grid), np.sin(on_grid)]
        return -1.0 if np.isnan(on_grid) else float(np.degrees(np.arctan2(-dx, dy)) % 360)


def mean_flux_width(spectrum: np.ndarray) -> float:
    """The width in channels at half the mean of the middle 90% of the flux."""
    total = spectrum.sum()
    if not total > 0:
        return np.nan
    edges = np.arange(len(spectrum) + 1)
    before, after = (
        np.interp(0.05 * total, np.maximum.accumulate(np.r_[0, each.cumsum()]), edges)
        for each in (spectrum, spectrum[::-1])
    )
    mean = 0.9 * total / max(len(spectrum) - before - after, 1)
    return line_width(spectrum, min(0.5 * mean / spectrum.max(), 1))
