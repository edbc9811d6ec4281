"""Cubes of plain Gaussians in noise, made without any of radiosift's simulators."""

from dataclasses import dataclass, field

import numpy as np
from astropy.io import fits

from radiosift.simulate.random_skies.instrument import RMS_JY, Instrument


@dataclass
class Gaussians:
    """`data` are in units of the noise. The beam's widths are along x and y."""

    shape: tuple[int, int, int]
    beam: tuple[float, float] = (4, 4)
    channel_kms: float = 10
    seed: int = 0
    data: np.ndarray = field(init=False)

    def __post_init__(self):
        self.instrument = Instrument(
            shape=self.shape,
            major=max(self.beam),
            minor=min(self.beam),
            angle_rad=0 if self.beam[0] > self.beam[1] else np.pi / 2,
            channel_kms=self.channel_kms,
            noise_power=1,
            hanning=False,
        )
        self.data = self.instrument.noise(np.random.default_rng(self.seed))

    def add(self, x, y, z, peak, width_kms, size=0):
        """Returns the source's flux in Jy km/s."""
        widths = width_kms / self.channel_kms, *np.hypot(self.beam, size)[::-1]
        zs, ys, xs = (
            0.5 ** (4 * ((np.arange(n) - at) / width) ** 2)
            for n, at, width in zip(self.shape, (z, y, x), widths, strict=True)
        )
        source = peak * zs[:, None, None] * ys[:, None] * xs
        self.data += source
        return source.sum() * RMS_JY * self.channel_kms / self.instrument.pixels_per_beam

    def hdu(self):
        return fits.PrimaryHDU((self.data * RMS_JY).astype(np.float32), self.instrument.header())
