"""From visibilities to the sky, with the w term, on finufft."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import jv

from radiosift.errors import import_extra
from radiosift.imaging.selection import SelectedVisibilities

_W_TOLERANCE = 1e-3
# Below this many samples and pixels, starting threads costs more than it saves.
_THREADED_FROM = 200_000


class Transform:
    """Sums of c exp(-i (j a + k b)) over samples at (a, b), for j and k from -size/2.

    Single precision is twice as quick, and errs by less than the w term's tolerance.
    """

    def __init__(self, size: int, a: np.ndarray, b: np.ndarray, threads: int) -> None:
        threads = threads if len(a) + size**2 > _THREADED_FROM else 1
        self._plan = import_extra("finufft", "image", "Imaging").Plan(
            1, (size, size), eps=1e-4, isign=-1, nthreads=threads, dtype="complex64"
        )
        self._plan.setpts(*(_wrapped(each) for each in (a, b)))

    def __call__(self, strengths: np.ndarray) -> np.ndarray:
        """The real part, which accounts for each baseline's mirror image."""
        return self._plan.execute(strengths.astype(np.complex64, copy=False)).real


def _wrapped(radians: np.ndarray) -> np.ndarray:
    return (radians - 2 * np.pi * np.rint(radians / (2 * np.pi))).astype(np.float32)


@dataclass(frozen=True)
class SkyGrid:
    """A square in the SIN projection, with east to the left and the phase centre at size / 2.

    A pixel's w phase depends only on its n - 1, and smoothly. So images are made for a few values
    of n - 1, at Chebyshev nodes, and each pixel interpolates between them.
    """

    size: int
    pixel_rad: float

    @property
    def _depth(self) -> float:
        """The largest 1 - n."""
        radius2 = min((self.size * self.pixel_rad) ** 2 / 2, 1)
        return radius2 / (1 + np.sqrt(1 - radius2))

    @cached_property
    def _radius2(self) -> np.ndarray:
        squares = ((np.arange(self.size) - self.size // 2) * self.pixel_rad) ** 2
        return squares[:, None] + squares

    @property
    def beyond_horizon(self) -> np.ndarray:
        return self._radius2 >= 1

    @cached_property
    def _place(self) -> np.ndarray:
        """Each pixel's 1 - n, scaled to run from -1 to 1."""
        radius2 = np.minimum(self._radius2, 1)
        return np.clip(2 * radius2 / (1 + np.sqrt(1 - radius2)) / self._depth - 1, -1, 1)

    def w_planes(self, largest_w: float) -> int:
        swing = float(np.pi * largest_w * self._depth)
        count = int(swing) + 1
        while 2 * np.abs(jv(count, swing)) > _W_TOLERANCE:
            count += 1
        return count

    def weighted_sum(self, samples: SelectedVisibilities, threads: int) -> np.ndarray:
        """The dirty image, shape (y, x), before it is divided by the sum of the weights."""
        u, v, w = samples.uvw
        turn = 2 * np.pi * self.pixel_rad
        transform = Transform(self.size, turn * v, -turn * u, threads)
        count = self.w_planes(np.abs(w).max())
        weighted = (samples.values * samples.weights).astype(np.complex64)
        chebyshev = np.cos(count * np.arccos(self._place))
        total = np.zeros((self.size, self.size))
        for node, angle in enumerate(np.pi * (np.arange(count) + 0.5) / count):
            gap = self._place - np.cos(angle)
            scale = (-1) ** node * np.sin(angle) / count
            share = np.divide(scale * chebyshev, gap, np.ones_like(gap), where=np.abs(gap) > 1e-9)
            one_minus_n = self._depth * (np.cos(angle) + 1) / 2
            phase = (2 * np.pi * one_minus_n * w).astype(np.float32)
            total += share * transform(weighted * (np.cos(phase) + 1j * np.sin(phase)))
        return total
