"""Small mock cubes with galaxies placed by hand."""

import numpy as np
from astropy import units as u

from radiosift.io.region import parse_region
from radiosift.line.detect.scan import Scan, standard_grid
from radiosift.line.orientation import Orientation
from radiosift.simulate import Mock, Telescope
from radiosift.simulate.galaxies import disc
from radiosift.simulate.population import Galaxy

KMS = u.km / u.s
TELESCOPE = Telescope(beam_pix=3.2, channel_hz=45e3)


def galaxy(x, y, z, snr, beams=1.5, rotation=100, inclination=60, angle=0.6, telescope=TELESCOPE):
    cloud = disc(
        np.random.default_rng(int(x + y + z)), int(2000 + 400 * beams**2), rotation, inclination
    )
    return Galaxy(
        cloud=cloud,
        centre=np.array([z, y, x], float),
        diameter_pix=beams * telescope.beam_pix,
        angle_rad=angle,
        snr=snr,
    )


def sky(*galaxies, shape=(128, 96, 96), telescope=TELESCOPE, **options):
    return Mock(shape=shape, telescope=telescope, extra=galaxies, **options)


def positions(table):
    return np.column_stack([table[axis] for axis in "xyz"])


def scan_of(cube):
    """The whole of a cube, on its standard grid and in the orientation in which it is searched."""
    cube = Orientation.of(cube).searched()
    return Scan(grid=standard_grid(cube), region=parse_region(None, cube))
