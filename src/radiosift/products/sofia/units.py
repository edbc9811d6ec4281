"""SoFiA's units: those of the cube's own axes."""

import numpy as np

from radiosift.core.cube import Cube
from radiosift.products.brightness import JY_PER_BEAM, product_unit
from radiosift.products.line.cutouts import SourceCutout
from radiosift.products.line.maps import Scale
from radiosift.products.line.spectra import jy_per_sum

_SPECTRAL_COLUMNS = {
    "FREQ": ("freq", "Hz", "em.freq"),
    "VRAD": ("v_rad", "m/s", "spect.dopplerVeloc.radio"),
    "VOPT": ("v_opt", "m/s", "spect.dopplerVeloc.opt"),
    "VELO": ("v_app", "m/s", "spect.dopplerVeloc"),
    "WAVE": ("spec", "m", "em.wl"),
    "ZOPT": ("spec", "", "src.redshift"),
    "": ("spec", "", "spect"),
}


class Units:
    """Units are text, because readers of SoFiA's files compare their spelling.

    Attributes
    ----------
    flux_density : str
        Jy for a cube in Jy/beam that has a beam. Otherwise sums stay in the pixels' unit.
    per_sum : ndarray, shape (channel,)
        What turns a sum of pixels into that unit.
    """

    def __init__(self, cube: Cube) -> None:
        wcs, unit, channels = cube.spectral.wcs, product_unit(cube), cube.shape[0]
        self.axis_name, self.axis, self.axis_ucd = _SPECTRAL_COLUMNS[wcs.wcs.ctype[0][:4]]
        self.pixel = "" if unit is None else str(unit).replace(" ", "")
        self._in_jy = in_jy = unit == JY_PER_BEAM and cube.beam is not None
        self.flux_density = "Jy" if in_jy else self.pixel
        self.per_sum = jy_per_sum(cube) if in_jy else np.ones(channels)
        self.flux = self._integrated(self.flux_density)
        (position,) = wcs.wcs_pix2world(np.arange(channels, dtype=float), 0)
        units = (self._integrated(self.pixel), self.axis, self.axis)
        self.scale = Scale(position, abs(np.gradient(position)), units)

    def scale_at(self, cutout: SourceCutout) -> float:
        """Give what `per_sum` is to be multiplied by at a source."""
        return cutout.flux_scale if self._in_jy else 1.0

    def _integrated(self, unit: str) -> str:
        return "*".join(filter(None, (unit, self.axis)))
