"""Kinds of continuum source, each drawn many at a time as arrays of (source, blob, 6), in beams."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from radiosift.simulate.continuum.blobs import WEIGHT, blob
from radiosift.simulate.continuum.templates import RadioGalaxy

# An exponential disc is a sum of Gaussians whose variances follow a gamma distribution.
_DISC_VARIANCES = np.geomspace(0.06, 5, 5)
_DISC_WEIGHTS = _DISC_VARIANCES**1.5 * np.exp(-_DISC_VARIANCES)
_DISC_WEIGHTS /= _DISC_WEIGHTS.sum()
_DISC_WIDTHS = np.sqrt(_DISC_VARIANCES / (_DISC_VARIANCES @ _DISC_WEIGHTS))

_PATH_STEPS = 20


@dataclass(frozen=True)
class Group:
    """Sources of one kind.

    Attributes
    ----------
    kind : str
        point, pair, resolved, double, triple, shell, tail, diffuse, real or bright.
    count : int
        Of sources; of pairs, for pairs.
    snr, slope
        The range of peak over local noise, in which N(>S) falls as S^-slope.
    size : tuple of float
        In beams: a pair's separation, a double's arm, the extent of a real galaxy, a shell or a
        tail, or else the major FWHM by second moments.
    lobe : tuple of float
        The major FWHM of lobes, in beams.
    variety : float
        The chance of each departure from plain Gaussians: an exponential profile, clumps, hot
        spots, bridges, bends and lopsidedness.
    by_flux : bool
        As in a deep field: `snr` is total flux over noise, `size` is two standard deviations
        either way of a log-normal distribution, and brighter sources are larger.
    mostly_small : bool
        Sizes are even in their logarithm, and `lobe` is in units of the arm.
    """

    kind: str
    count: int
    snr: tuple[float, float] = (2.5, 1000.0)
    slope: float = 0.65
    size: tuple[float, float] = (1.0, 3.0)
    lobe: tuple[float, float] = (0.7, 2.0)
    variety: float = 0.0
    by_flux: bool = False
    mostly_small: bool = False
    templates: tuple[RadioGalaxy, ...] = ()

    def draw(self, rng: np.random.Generator) -> tuple[list[np.ndarray], np.ndarray]:
        """Arrays of (source, blob, 6), with unused blobs of no weight, and each source's `snr`."""
        count = self.count * (2 if self.kind == "pair" else 1)
        low, high = self.snr
        slope = self.slope or 1e-6
        snr = low * (1 - rng.random(count) * (1 - (low / high) ** slope)) ** (-1 / slope)
        if self.by_flux:
            spot = np.clip(rng.normal(0.5, 0.25, count), -0.3, 1.2)
            size = self.size[0] * (self.size[1] / self.size[0]) ** spot * (snr / 10) ** 0.1
        elif self.mostly_small:
            size = log_uniform(rng, *self.size, count)
        else:
            size = rng.uniform(*self.size, count)
        if self.kind == "real":
            chosen = rng.integers(len(self.templates), size=count)
            pairs = zip(chosen, size, strict=True)
            return [self.templates[n].blobs(rng, extent)[None] for n, extent in pairs], snr
        if self.kind == "pair":
            snr[1::2] = np.clip(snr[::2] * 3 ** rng.uniform(-1, 1, self.count), low, high)
        return [_SHAPES[self.kind](self, rng, size[:, None])], snr


def log_uniform(rng: np.random.Generator, low: float, high: float, count: int) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


def _points(group: Group, rng: np.random.Generator, size: np.ndarray) -> np.ndarray:
    return blob(np.zeros_like(size), 0, 0, 0, 1)


def _pairs(group: Group, rng: np.random.Generator, size: np.ndarray) -> np.ndarray:
    """Odd members are offset from the place that they share with the member before."""
    offsets = size * np.exp(2j * np.pi * rng.random(size.shape))
    offsets[::2] = 0
    return blob(offsets, 0, 0, 0, 1)


def _resolved(group: Group, rng: np.random.Generator, size: np.ndarray) -> np.ndarray:
    disc = rng.random(size.shape) < group.variety
    major = size * np.where(disc, _DISC_WIDTHS, 1)
    weights = np.where(disc, _DISC_WEIGHTS, np.arange(len(_DISC_WEIGHTS)) == 0)
    ratio = rng.uniform(np.where(disc | group.by_flux, 0.2, 0.4), 1)
    return blob(0, major, major * ratio, rng.uniform(0, np.pi, size.shape), weights)


def _diffuse(group: Group, rng: np.random.Generator, size: np.ndarray) -> np.ndarray:
    one, many = size.shape, (len(size), 5)
    angle, ratio = rng.uniform(0, np.pi, one), rng.uniform(0.6 - 0.3 * group.variety, 1, one)
    places = 0.3 * size * (rng.normal(size=many) + 1j * ratio * rng.normal(size=many))
    width = size * rng.uniform(0.3, 0.7, many)
    weights = rng.uniform(0, 0.3, many) * (rng.random(one) < group.variety)
    clumps = blob(places * np.exp(1j * angle), width, 0.7 * width, rng.uniform(0, 7, many), weights)
    return np.hstack([blob(0, size, size * ratio, angle, 1), clumps])


def _lobed(group: Group, rng: np.random.Generator, arm: np.ndarray) -> np.ndarray:
    """Two lobes, perhaps with a core, hot spots and bridges, or jets that fade into plumes."""
    one, two = arm.shape, (len(arm), 2)

    def sometimes(share: float = 1.0) -> np.ndarray:
        return rng.random(one) < share * group.variety

    bend = rng.normal(0, 0.05, one) + sometimes(0.6) * rng.normal(0, 0.6, one)
    angle = rng.uniform(0, 2 * np.pi, one) + np.array([0, 1]) * (np.pi + bend)
    tips = arm * np.exp(1j * angle) * rng.lognormal(0, 0.08 + 0.2 * sometimes(), two)
    major = rng.uniform(*group.lobe, one) * rng.lognormal(0, 0.12 + 0.15 * sometimes(), two)
    major = np.minimum(major * arm**group.mostly_small, 1.6 * arm)
    minor = major * np.minimum(rng.uniform(0.45, 1.2, one) * rng.lognormal(0, 0.1, two), 1)
    flux = rng.lognormal(0, 0.25 + 0.35 * sometimes(), two)
    tilt = angle + rng.normal(0, 0.1 + 0.4 * sometimes(), two)
    jets = sometimes(0.3)
    lobes = blob(tips, major, minor, tilt, flux * np.where(jets, 0.4, 1))

    spot = rng.uniform(0, 0.5, two)
    ends = tips + 0.3 * major * np.exp(1j * angle)
    spots = blob(ends, spot, spot, 0, flux * rng.uniform(0.05, 1, two) * sometimes(0.7) * ~jets)

    steps = np.linspace(0.15, 0.85, 5)[:, None, None]
    path = tips * steps * np.exp(1j * sometimes(0.5) * rng.normal(0, 0.5, one) * (1 - steps))
    width = minor * np.where(jets, 0.2 + steps, rng.uniform(0.6, 1.2, one))
    light = np.where(jets, 0.6 * (1.1 - steps), sometimes() * rng.uniform(0.02, 0.5, one) * steps)
    bridges = blob(path, np.hypot(0.35 * np.abs(tips), width), width, angle, flux * light)

    # Cores are drawn by their peak against the lobes', which decides whether they can be seen.
    lobe_peak = np.mean(flux / np.sqrt((1 + major**2) * (1 + minor**2)), axis=1, keepdims=True)
    contrast = rng.lognormal(-0.2, 0.45 + 0.7 * sometimes())
    core = blob(0, 0, 0, 0, lobe_peak * contrast * (group.kind == "triple"))
    parts = np.hstack([core, lobes, spots, *bridges])
    parts[..., WEIGHT] /= parts[..., WEIGHT].sum(axis=1, keepdims=True)
    return parts


def _along(path: np.ndarray, width: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Blobs that run together along paths x + iy, shape (source, blob)."""
    steps = np.gradient(path, axis=1)
    return blob(path, np.hypot(1.6 * np.abs(steps), width), width, np.angle(steps), light)


def _shell(group: Group, rng: np.random.Generator, size: np.ndarray) -> np.ndarray:
    """A ring or an arc, uneven and sometimes filled."""
    one, many = size.shape, (len(size), _PATH_STEPS)
    turn = np.linspace(0, 2 * np.pi, _PATH_STEPS, endpoint=False)
    turn = turn * np.minimum(rng.uniform(0.5, 2, one), 1)
    path = (np.cos(turn) + 1j * rng.uniform(0.7, 1, one) * np.sin(turn)) * size / 2
    path = path * np.exp(2j * np.pi * rng.random(one))
    light = np.exp(rng.normal(0, 0.4, one) * np.cos(2 * turn + rng.uniform(0, 7, one)))
    light *= rng.lognormal(0, rng.uniform(0, 0.5, one) * group.variety, many)
    fill = _PATH_STEPS * rng.uniform(-1.5, 1.5, one).clip(0)
    ring = _along(path, size * rng.uniform(0.02, 0.25, one), light)
    return np.hstack([blob(0, 0.65 * size, 0.65 * size, 0, fill), ring])


def _tail(group: Group, rng: np.random.Generator, size: np.ndarray) -> np.ndarray:
    """A head with a wandering tail, or a filament."""
    one, many = size.shape, (len(size), _PATH_STEPS)
    along = np.linspace(0, 1, _PATH_STEPS)
    heading = rng.uniform(0, 7, one) + rng.normal(0, 0.15, many).cumsum(axis=1)
    path = np.exp(1j * heading).cumsum(axis=1) * size / _PATH_STEPS
    light = np.exp(-rng.uniform(0, 3, one) * along)
    light *= rng.lognormal(0, rng.uniform(0, 0.6, one) * group.variety, many)
    width = size * (rng.uniform(0.01, 0.08, one) + rng.uniform(0, 0.2, one) * along)
    head, core = rng.uniform(0, 0.8, one), rng.lognormal(0, 1.2, one) * (rng.random(one) < 0.7)
    return np.hstack([blob(path[:, :1], head, head, 0, core), _along(path, width, light)])


_SHAPES: dict[str, Callable[[Group, np.random.Generator, np.ndarray], np.ndarray]] = {
    "point": _points,
    "bright": _points,
    "pair": _pairs,
    "resolved": _resolved,
    "diffuse": _diffuse,
    "double": _lobed,
    "triple": _lobed,
    "shell": _shell,
    "tail": _tail,
}
