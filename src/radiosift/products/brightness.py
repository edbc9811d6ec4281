"""The unit of the pixels in products."""

import numpy as np
from astropy import units as u

from radiosift.core.cube import Cube

JY_PER_BEAM = u.Jy / u.beam


def product_unit(cube: Cube) -> u.UnitBase | None:
    """Jy/beam for any multiple of it; otherwise the cube's own, which needs no beam."""
    if cube.unit is not None and cube.unit.is_equivalent(JY_PER_BEAM):
        return JY_PER_BEAM
    return cube.unit


def product_factor(cube: Cube) -> np.ndarray:
    """Per channel, what turns the cube's values into `product_unit`.

    A header holds one beam. Channels that have their own are scaled to it, which keeps fluxes.
    """
    if product_unit(cube) != JY_PER_BEAM:
        return np.ones(cube.shape[0], np.float32)
    factor = cube.jy_per_beam
    if cube.beam is not None and cube.channel_beam_area_deg2 is not None:
        factor = factor * cube.beam.area_deg2 / cube.channel_beam_area_deg2
    return factor.astype(np.float32)
