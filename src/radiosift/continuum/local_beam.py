"""The beam at each place on a search grid, where a map or a wide projection makes it change."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from radiosift.continuum.noise.local import CELL
from radiosift.continuum.records import AREA_FLOOR
from radiosift.core.beam_map import MOST_NODES, ellipses_at
from radiosift.core.gaussians import determinants, shape_axes, shape_matrices
from radiosift.core.grid import Grid


@dataclass(frozen=True)
class LocalBeam:
    """FWHM ellipses in grid pixels.

    Fluxes and sizes stay in terms of the `narrowest`, so that one beam turns them back into pixels.

    Attributes
    ----------
    excess : ndarray, shape (y, x, 2, 2), or None
        What the beam has beyond the narrowest, on nodes that are `step` apart. None if nothing.
    corner : ndarray
        The place on the grid from which the places that are asked for count, as (x, y).
    """

    narrowest: np.ndarray
    excess: np.ndarray | None = None
    step: np.ndarray = field(default_factory=lambda: np.ones(2))
    corner: np.ndarray = field(default_factory=lambda: np.zeros(2))

    @classmethod
    def of(cls, grid: Grid) -> Self:
        cube, last = grid.cube, np.array(grid.shape[:0:-1]) - 1
        if cube.beam is None:
            return cls(grid.beam)

        def on_nodes(counts: np.ndarray) -> np.ndarray:
            x, y = np.meshgrid(*map(np.linspace, (0, 0), last * grid.step, counts))
            beams = cube.beam_pix_at(x.ravel(), y.ravel()) / np.outer(grid.step, grid.step)
            return beams.reshape(*x.shape, 2, 2)

        if cube.beam_map is None:
            growth = determinants(on_nodes(np.full(2, CELL))) / determinants(grid.beam)
            if np.sqrt(growth.max()) < 1 + AREA_FLOOR / 2:
                return cls(grid.beam)
        counts = (last // CELL).clip(2, MOST_NODES)
        major, minor, angle = shape_axes(on_nodes(counts) - grid.beam)
        excess = shape_matrices({"major": major, "minor": minor, "angle": angle})
        return cls(grid.beam, excess, last / (counts - 1))

    def at(self, xy: np.ndarray) -> np.ndarray:
        """Give the beam at places of shape (..., 2), as shape (..., 2, 2)."""
        if self.excess is None:
            return np.broadcast_to(self.narrowest, (*xy.shape, 2))
        return self.narrowest + ellipses_at(self.excess, (xy + self.corner) / self.step)

    def from_corner(self, corner: np.ndarray) -> Self:
        return replace(self, corner=corner)

    def removed(self, fitted: np.ndarray) -> np.ndarray:
        """Give the fits as the narrowest beam would show them."""
        if self.excess is None:
            return fitted
        fitted, beams = fitted.copy(), self.at(fitted["xy"])
        # A change of frame, unlike a subtraction, leaves every ellipse with a width.
        to_narrowest = np.linalg.cholesky(self.narrowest) @ np.linalg.inv(np.linalg.cholesky(beams))
        fitted["ellipse"] = to_narrowest @ fitted["ellipse"] @ to_narrowest.mT
        fitted["integrated_flux"] *= np.sqrt(determinants(self.narrowest) / determinants(beams))
        return fitted
