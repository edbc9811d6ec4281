"""What spoils real survey cubes."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from radiosift.simulate.telescope import Response, Telescope


@dataclass(frozen=True, kw_only=True)
class Artefacts:
    """How much of each fault a mock has. Amplitudes are in units of the noise.

    Attributes
    ----------
    continuum : int
        Residuals of continuum sources, of either sign, drifting slowly with frequency.
    bright_continuum : int
        Continuum sources that were never subtracted, at 3 to 300 times the noise.
    striped, flagged, noisy : float
        The shares of channels with interference stripes, no data, and raised noise.
    foreground : float
        The peak rms of Galactic emission, which fills the field in a few channels.
    uncleaned : bool
        Bright galaxies keep the dirty beam, and so their sidelobes.
    edge_noise : float
        How many times higher the noise is at the field's edge than at its centre.
    round_field : bool
        Pixels outside the inscribed ellipse are blank.
    """

    continuum: int = 0
    continuum_amplitude: tuple[float, float] = (0.5, 2.5)
    bright_continuum: int = 0
    striped: float = 0.0
    stripe_amplitude: float = 1.5
    flagged: float = 0.0
    noisy: float = 0.0
    foreground: float = 0.0
    uncleaned: bool = False
    edge_noise: float = 1.0
    round_field: bool = False


class Faults:
    """One random realisation of `Artefacts`, applied a channel at a time.

    Attributes
    ----------
    channel_noise, sky_noise : ndarray, shapes (channel,) and (y, x)
        Factors on the noise; NaN where the data are blank.
    """

    def __init__(
        self,
        amounts: Artefacts,
        rng: np.random.Generator,
        telescope: Telescope,
        shape: tuple[int, int, int],
        channel_kms: float,
    ) -> None:
        channels, rows, columns = self._shape = shape
        self.channel_noise = np.ones(channels, np.float32)
        for run in _runs(rng, channels, amounts.noisy, 6):
            self.channel_noise[run] = rng.uniform(1.3, 4)
        for run in _runs(rng, channels, amounts.flagged, 4):
            self.channel_noise[run] = np.nan
        radius2 = np.linspace(-1, 1, rows)[:, None] ** 2 + np.linspace(-1, 1, columns) ** 2
        self.sky_noise = (amounts.edge_noise**radius2).astype(np.float32)
        if amounts.round_field:
            self.sky_noise[radius2 > 1] = np.nan

        self._stripes: dict[int, tuple[complex, float, float]] = {}
        for run in _runs(rng, channels, amounts.striped, 8):
            period = telescope.beam_pix * 1.5 * 12 ** rng.random()
            wave = 2 * np.pi / period * np.exp(2j * np.pi * rng.random())
            phase, drift = rng.uniform(0, 2 * np.pi), rng.choice([0, rng.normal(0, 1)])
            for channel in range(run.start, run.stop):
                self._stripes[channel] = wave, phase + drift * channel, amounts.stripe_amplitude

        faint, count = amounts.continuum, amounts.continuum + amounts.bright_continuum
        self.continuum_places = rng.integers(rows, size=count), rng.integers(columns, size=count)
        level = 3 * 100 ** rng.random(count) ** 2
        level[:faint] = rng.uniform(*amounts.continuum_amplitude, faint) * rng.choice(
            [-1, 1], faint
        )
        band = np.linspace(-0.5, 0.5, channels)[:, None] * channels * channel_kms / 3000
        wobble = np.sin(2 * np.pi * (band * rng.uniform(0.3, 2, count) + rng.random(count)))
        drifts = rng.normal(0, 0.4, count) * band + rng.uniform(0, 0.5, count) * wobble
        drifts[:, faint:] = rng.normal(0, 0.02, count - faint) * band
        self._continuum = level * (1 + drifts)
        self.has_continuum = count > 0

        offsets = (np.arange(channels) - rng.uniform(0, channels)) * channel_kms
        self._foreground = amounts.foreground * np.exp(-0.5 * (offsets / rng.uniform(6, 20)) ** 2)
        self._clouds = []
        if amounts.foreground:
            response = Response(telescope, (rows, columns))
            spectrum = response.dirty * (np.hypot(response.kx, response.ky) + 0.01) ** -1.4
            for _ in range(2):
                white = fft.rfft2(rng.standard_normal((rows, columns)))
                field = fft.irfft2(white * spectrum, (rows, columns))
                self._clouds.append(field / field.std() + rng.uniform(0, 1.5))
        self._cloud_mix = offsets / 25

    def continuum(self, channel: int) -> np.ndarray:
        """Point sources, before the beam, in units of the noise."""
        sky = np.zeros(self._shape[1:], np.float32)
        sky[self.continuum_places] = self._continuum[channel]
        return sky

    def add_interference(self, channel: int, plane: np.ndarray, rms: float) -> None:
        """Add stripes and foreground to a plane in Jy/beam."""
        if channel in self._stripes:
            wave, phase, amplitude = self._stripes[channel]
            y, x = np.ogrid[: self._shape[1], : self._shape[2]]
            plane += rms * amplitude * np.sin(wave.real * x + wave.imag * y + phase)
        if self._foreground[channel] > 0.02:
            mix = np.cos(self._cloud_mix[channel]) ** 2
            clouds = mix * self._clouds[0] + (1 - mix) * self._clouds[1]
            plane += rms * self._foreground[channel] * clouds


def _runs(rng: np.random.Generator, channels: int, share: float, longest: int) -> list[slice]:
    """Runs of neighbouring channels that together cover about `share` of the band."""
    runs, wanted = [], round(share * channels)
    while wanted > 0:
        length = min(int(rng.integers(1, longest + 1)), wanted)
        start = int(rng.integers(channels - length + 1))
        runs.append(slice(start, start + length))
        wanted -= length
    return runs
