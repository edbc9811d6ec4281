"""Mock points and Gaussians to add to a real image."""

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.core.cube import Cube
from radiosift.simulate.continuum import blobs
from radiosift.simulate.continuum.shapes import log_uniform
from radiosift.simulate.stamps import Stamp

POINT_SHARE = 0.5
MAJOR_BEAMS = (0.5, 6.0)
AXIS_RATIO = (0.5, 1.0)


def draw_sources(
    cube: Cube, places: np.ndarray, point_jy: tuple[float, float], rng: np.random.Generator
) -> tuple[list[Stamp], QTable]:
    """Sources with flat spectra at (x, y) `places`. The cube needs a beam and a unit.

    Points have log-uniform fluxes in the range `point_jy`, whatever the noise where they fall.
    Larger sources are brighter by as much as they are harder to find.
    """
    assert cube.beam_pix is not None
    count, beam_pix = len(places), np.linalg.det(cube.beam_pix) ** 0.25
    major, flux = log_uniform(rng, *MAJOR_BEAMS, count), log_uniform(rng, *point_jy, count)
    major *= rng.random(count) >= POINT_SHARE
    minor = major * rng.uniform(*AXIS_RATIO, count)
    flux *= np.sqrt(1 + major**2)
    angle = rng.uniform(0, np.pi, count)
    shapes = blobs.blob(places @ [1, 1j], major * beam_pix, minor * beam_pix, angle, flux)
    to_unit = np.nan_to_num(1 / cube.jy_per_beam).astype(np.float32)[:, None, None]
    stamps = []
    for shape in blobs.observed(shapes, cube.beam_pix):
        image, corner = blobs.stamp(shape[None], point_jy[0] / 500)
        stamps.append(Stamp(to_unit * image, (0, *corner), np.nan, np.nan))
    pixel_arcsec = 3600 * abs(np.linalg.det(cube.pixel_matrix)) ** 0.5
    beam = beam_pix * pixel_arcsec * u.arcsec
    truth = QTable(
        [*places.T, flux * u.Jy, major * beam, minor * beam],
        names=("x", "y", "flux", "major", "minor"),
        meta={"beam_pix": beam_pix, "pixel_arcsec": pixel_arcsec},
    )
    return stamps, truth
