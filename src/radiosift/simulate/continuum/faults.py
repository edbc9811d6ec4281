"""What spoils real continuum images."""

from dataclasses import dataclass

import numpy as np

from radiosift.core.windows import moved, overlap
from radiosift.simulate.continuum import blobs
from radiosift.simulate.continuum.shapes import log_uniform
from radiosift.simulate.continuum.sidelobes import STYLES
from radiosift.simulate.telescope import Response, Telescope


@dataclass(frozen=True, kw_only=True)
class ImageArtefacts:
    """How much of each fault a mock image has. Amplitudes are in units of the local noise.

    Attributes
    ----------
    edge_noise : float
        How many times higher the noise is at the field's edge than at its centre.
    patchy_noise, streaks : float
        The scatter of the noise's logarithm from place to place, and of its power with direction.
    background, stripes : float
        The rms of ripples 25 to 200 beams long, and of stripes 2 to 12 beams apart.
    clean_depth : float
        Emission fainter than this keeps the dirty beam.
    spoilt_above : float
        Sources with a higher peak have calibration artefacts.
    styles, sidelobe_peak, sidelobe_beams
        Those artefacts' patterns, and the ranges of their height and reach.
    raised_noise : float
        The most by which the noise is multiplied next to such a source.
    padding : str
        "round" blanks the corners, and "cut" all beyond a random line.
    """

    edge_noise: float = 1.0
    patchy_noise: float = 0.0
    streaks: float = 0.0
    background: float = 0.0
    stripes: float = 0.0
    clean_depth: float = 0.0
    spoilt_above: float = np.inf
    styles: tuple[str, ...] = tuple(STYLES)
    sidelobe_peak: tuple[float, float] = (5.0, 15.0)
    sidelobe_beams: tuple[float, float] = (10.0, 25.0)
    raised_noise: float = 1.0
    padding: str = ""
    pad_value: float = np.nan


def _waves(rng: np.random.Generator, count: int, periods_pix: tuple[float, float]) -> np.ndarray:
    """Rows of kx, ky and phase."""
    k = 2 * np.pi / log_uniform(rng, *periods_pix, count)
    angle, phase = rng.uniform(0, 2 * np.pi, (2, count))
    return np.column_stack([k * np.cos(angle), k * np.sin(angle), phase])


def _wave_sum(waves: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of unit rms, at points, or on a grid if `y` is a column."""
    across = np.exp(1j * (x[:, None] * waves[:, 0] + waves[:, 2])) * np.sqrt(2 / len(waves))
    down = np.exp(1j * y.reshape(-1, 1) * waves[:, 1])
    if y.ndim == 1:
        return np.sum(across * down, axis=1).real
    return down.conj().view(float).astype(np.float32) @ across.view(float).T.astype(np.float32)


class FieldArtefacts:
    """One realisation of the faults that do not depend on the sources.

    Methods take x and y of points, or a row of x and a column of y.
    """

    def __init__(
        self,
        amounts: ImageArtefacts,
        rng: np.random.Generator,
        telescope: Telescope,
        shape: tuple[int, int],
    ) -> None:
        self._amounts, self._rms, self._shape = amounts, telescope.rms_jy, shape
        beam = telescope.beam_pix
        self._patches = _waves(rng, 6, (60 * beam, 400 * beam))
        self._ripples = _waves(rng, 8, (25 * beam, 200 * beam))
        self._stripes = _waves(rng, int(rng.integers(1, 5)), (2 * beam, 12 * beam))
        self._streaks = rng.normal(size=(2, 6)) / np.sqrt(6)
        self._cut = np.exp(2j * np.pi * rng.random()), rng.uniform(0.4, 0.9)

    def _scaled(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = self._shape
        return (2 * x / columns - 1).astype(np.float32), (2 * y / rows - 1).astype(np.float32)

    def falling(self, edge: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The Gaussian, or its inverse, that is 1 at the centre and `edge` at the nearest edges."""
        across, down = self._scaled(x, y)
        return np.float32(edge) ** across**2 * np.float32(edge) ** down**2

    def rms(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        rms = np.float32(self._rms) * self.falling(self._amounts.edge_noise, x, y)
        if self._amounts.patchy_noise:
            rms *= np.exp(self._amounts.patchy_noise * _wave_sum(self._patches, x, y))
        return rms

    def blank(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        across, down = self._scaled(x, y)
        if self._amounts.padding == "round":
            return across**2 + down**2 > 1
        direction, distance = self._cut
        limit = distance if self._amounts.padding == "cut" else np.inf
        return across * float(direction.real) > limit - down * float(direction.imag)

    def background(self, x: np.ndarray, y: np.ndarray) -> np.ndarray | float:
        """Ripples and stripes, in units of the noise."""
        parts = (self._amounts.background, self._ripples), (self._amounts.stripes, self._stripes)
        return sum(float(rms) * _wave_sum(waves, x, y) for rms, waves in parts if rms)

    def noise_filter(self, response: Response) -> np.ndarray:
        """The telescope's, made uneven with direction as sparse arrays leave it."""
        if not self._amounts.streaks:
            return response.noise
        angles = np.linspace(-np.pi / 2, np.pi / 2, 181)
        turns = 2 * np.array([1, 2, 3, 5, 8, 13])[:, None] * angles
        uneven = self._streaks[0] @ np.cos(turns) + self._streaks[1] @ np.sin(turns)
        degrees = np.rint(np.degrees(np.arctan2(response.ky, response.kx))).astype(int) + 90
        noise = response.noise * np.exp(self._amounts.streaks * uneven / 2)[degrees]
        return (noise / np.sqrt(np.sum(noise**2 * response.multiplicity))).astype(np.float32)


class CalibrationErrors:
    """The artefacts around sources at (n, 2) `places`, where the noise is `rms`."""

    def __init__(
        self,
        amounts: ImageArtefacts,
        seed: int,
        beam_pix: float,
        places: np.ndarray,
        rms: np.ndarray,
    ) -> None:
        rng = np.random.default_rng([seed, 4])
        self._amounts, self._seed, self._beam_pix, self._places = amounts, seed, beam_pix, places
        self._reach = rng.uniform(*amounts.sidelobe_beams, len(places))
        self._peak = rms * rng.uniform(*amounts.sidelobe_peak, len(places))
        width = self._reach * beam_pix * rng.uniform(0.6, 1.2, len(places))
        extra = rng.uniform(1, amounts.raised_noise, len(places)) - 1
        self._bumps = blobs.blob(places @ [1, 1j], width, width, 0, extra)[extra > 0]

    def noise_factor(self, rows: slice, columns: slice) -> np.ndarray:
        return 1 + blobs.paint(self._bumps, rows, columns, 0.01)

    def noise_factor_at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        factor = np.ones(len(x))
        for bump_x, bump_y, width2, _, _, extra in self._bumps:
            factor += extra * 16.0 ** -np.minimum(
                ((x - bump_x) ** 2 + (y - bump_y) ** 2) / width2, 9
            )
        return factor

    def pattern(self, rows: slice, columns: slice) -> np.ndarray:
        """In Jy/beam."""
        image = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.float32)
        for number, (x, y) in enumerate(self._places):
            half = int(1.3 * self._reach[number] * self._beam_pix)
            y0, x0 = round(y) - half, round(x) - half
            down = overlap(rows, slice(y0, y0 + 2 * half + 1))
            across = overlap(columns, slice(x0, x0 + 2 * half + 1))
            if down and across:
                part = self._around(number, half)[moved(down, -y0), moved(across, -x0)]
                image[moved(down, -rows.start), moved(across, -columns.start)] += part
        return image

    def _around(self, number: int, half: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, 5, number])
        steps = np.arange(-half, half + 1) / self._beam_pix
        offsets = (steps + 1j * steps[:, None]).astype(np.complex64)
        total = np.zeros(offsets.shape)
        for order, name in enumerate(rng.choice(self._amounts.styles, rng.integers(1, 4))):
            part = STYLES[name](rng, offsets, self._reach[number])
            share = 0.2 if name == "bowl" else rng.uniform(0.2, 0.7) if order else 1
            total += share * part / np.abs(part).max()
        total *= np.clip(4 * (1 - np.abs(offsets) / steps[-1]), 0, 1)
        return total * self._peak[number]
