"""The restoring beam, and the ellipse arithmetic that it shares with sources."""

import math
from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

from radiosift.core.gaussians import shape_axes


def ellipse_matrix(major: float, minor: float, angle_rad: float) -> np.ndarray:
    """The 2x2 matrix with eigenvalues major^2 and minor^2; the angle runs from axis 0 to 1."""
    cos, sin, long, short = math.cos(angle_rad), math.sin(angle_rad), major**2, minor**2
    cross = (long - short) * cos * sin
    return np.array(
        [[long * cos**2 + short * sin**2, cross], [cross, long * sin**2 + short * cos**2]]
    )


def ellipse_axes(matrix: np.ndarray) -> tuple[float, float, float]:
    """Invert `ellipse_matrix`; the angle is in [0, pi), and an imaginary axis is zero."""
    major, minor, angle = map(float, shape_axes(matrix))
    return major, minor, angle


def gaussian_area(matrix: np.ndarray) -> float:
    """The integral of a unit-peak Gaussian whose FWHM ellipse is `matrix`."""
    return float(np.pi / (4 * np.log(2)) * np.sqrt(np.linalg.det(matrix)))


@dataclass(frozen=True)
class Beam:
    """A Gaussian beam: full widths at half maximum, and the angle from north through east."""

    major_deg: float
    minor_deg: float
    pa_deg: float = 0.0

    @classmethod
    def from_matrix(cls, north_east: np.ndarray) -> Self:
        major, minor, angle = ellipse_axes(north_east)
        return cls(major, minor, float(np.degrees(angle)))

    @property
    def matrix(self) -> np.ndarray:
        """The ellipse in (north, east) degrees."""
        return ellipse_matrix(self.major_deg, self.minor_deg, np.radians(self.pa_deg))

    @property
    def area_deg2(self) -> float:
        return gaussian_area(self.matrix)

    def is_close(self, other: Self) -> bool:
        """Whether two beams agree to within the rounding of `str`."""
        turn = abs((self.pa_deg - other.pa_deg + 90) % 180 - 90)
        axes = np.allclose(astuple(self)[:2], astuple(other)[:2], rtol=1e-3, atol=0)
        return axes and (turn <= 0.5 or math.isclose(self.major_deg, self.minor_deg, rel_tol=1e-3))

    def __str__(self) -> str:
        return (
            f"{self.major_deg * 3600:.4g} x {self.minor_deg * 3600:.4g} arcsec"
            f" at {self.pa_deg % 180:.0f} deg"
        )


def describe_beam(beam: Beam | None) -> dict[str, Any]:
    """A beam for run.json: as text for people, and as major, minor and angle for programs."""
    return {"beam": beam and str(beam), "beam_deg": beam and list(map(float, astuple(beam)))}
