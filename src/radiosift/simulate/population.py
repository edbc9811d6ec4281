"""Which galaxies a mock holds, and where."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import Table

from radiosift.errors import InputError
from radiosift.io.tables.reading import column, read_table
from radiosift.simulate.galaxies import DISC, Cloud, Template, disc, disturbed
from radiosift.simulate.shapes import shaped

# What turbulence adds to the W20 of a rotating disc.
_TURBULENT_W20_KMS = 28.0
_POINT_BEAMS = 0.02


@dataclass(frozen=True, kw_only=True)
class Galaxy:
    """One galaxy, before the telescope sees it.

    Attributes
    ----------
    centre : ndarray
        (channel, y, x).
    angle_rad : float
        Of the receding side, from +x towards +y.
    snr, flux_hz : float or None
        Its brightness, as an ideal signal-to-noise or in Jy Hz; negative for absorption.
    """

    cloud: Cloud
    centre: np.ndarray
    diameter_pix: float
    angle_rad: float
    snr: float | None = None
    flux_hz: float | None = None


@dataclass(frozen=True, kw_only=True)
class Population:
    """Galaxies with N(>S) proportional to S^-`slope` above an ideal signal-to-noise `faintest`.

    Attributes
    ----------
    diameter_beams, rotation_kms : float
        Medians of log-normal distributions.
    shapes : tuple of str
        Each source is one of these, with equal chances: "disc", or a key of `shapes.SHAPES`.
    width_kms : tuple of float
        The range of FWHM, even in the logarithm, of the lines that do not come from discs.
    point_fraction, absorbing_fraction : float
        The shares of sources that are points, and that are negative.
    giants : int
        Further galaxies, 6 to 40 beams across and from barely visible to dazzling.
    pair_fraction : float
        The share of galaxies that are placed next to another.
    disturbed_fraction : float
        The share of disc models that are made irregular.
    whole : bool
        Keep galaxies clear of the cube's edges.
    catalogue : Table or None
        Rows in the SKA Challenge 2 format, from which to draw `hi_size` (for its 7 arcsec beam),
        `i` and `w20` instead.
    catalogue_fluxes : bool
        Take `line_flux_integral` from those rows too.
    """

    count: int = 0
    faintest: float = 4.0
    slope: float = 1.5
    diameter_beams: float = 1.3
    diameter_scatter: float = 0.55
    largest_beams: float = 7.0
    rotation_kms: float = 110.0
    rotation_scatter: float = 0.45
    shapes: tuple[str, ...] = (DISC,)
    width_kms: tuple[float, float] = (100.0, 800.0)
    point_fraction: float = 0.0
    absorbing_fraction: float = 0.0
    giants: int = 0
    pair_fraction: float = 0.0
    disturbed_fraction: float = 0.0
    whole: bool = True
    templates: tuple[Template, ...] = ()
    template_fraction: float = 0.0
    catalogue: Table | None = field(default=None, repr=False)
    catalogue_fluxes: bool = False

    def draw(
        self,
        rng: np.random.Generator,
        shape: tuple[int, int, int],
        beam_pix: float,
        channel_kms: float,
    ) -> Iterator[Galaxy]:
        previous = None
        for number in range(self.count + self.giants):
            beams, rotation, inclination, flux = self._disc_parameters(rng)
            snr = self.faintest * (1 - rng.random()) ** (-1 / self.slope)
            if self.point_fraction and rng.random() < self.point_fraction:
                beams = _POINT_BEAMS
            if self.absorbing_fraction and rng.random() < self.absorbing_fraction:
                snr = -snr
            if number >= self.count:
                beams, flux = 6 * (40 / 6) ** rng.random() ** 1.5, None
                snr = 2 * beams * 60 ** rng.random() ** 1.5
            cloud = self._cloud(rng, beams, rotation, inclination)
            half_line = np.abs(cloud.velocity_kms).max() / channel_kms + 2
            half_disc = np.hypot(1.5, beams / 2) * beam_pix
            margin = np.minimum([half_line, half_disc, half_disc], (np.array(shape) - 1) / 2)
            low = margin * self.whole
            high = np.array(shape) - 1 - low
            centre = rng.uniform(low, high)
            if previous is not None and rng.random() < self.pair_fraction:
                gap = (previous.diameter_pix + beams * beam_pix) / 2 + rng.uniform(1, 3) * beam_pix
                turn = rng.uniform(0, 2 * np.pi)
                offset = [rng.normal(0, 120) / channel_kms, gap * np.sin(turn), gap * np.cos(turn)]
                centre = np.clip(previous.centre + offset, low, high)
            previous = Galaxy(
                cloud=cloud,
                centre=centre,
                diameter_pix=beams * beam_pix,
                angle_rad=rng.uniform(0, 2 * np.pi),
                snr=None if flux else snr,
                flux_hz=flux,
            )
            yield previous

    def _cloud(
        self, rng: np.random.Generator, beams: float, rotation_kms: float, inclination_deg: float
    ) -> Cloud:
        particles = int(np.clip(300 * beams**2, 1000, 150_000))
        # A choice of one draws no random number.
        if (shape := self.shapes[rng.integers(len(self.shapes))]) != DISC:
            return shaped(shape, rng, particles, np.exp(rng.uniform(*np.log(self.width_kms))))
        if self.templates and rng.random() < self.template_fraction:
            return self.templates[rng.integers(len(self.templates))].cloud(rng, particles)
        cloud = disc(rng, particles, rotation_kms, inclination_deg)
        if self.disturbed_fraction and rng.random() < self.disturbed_fraction:
            return disturbed(cloud, rng)
        return cloud

    def _disc_parameters(
        self, rng: np.random.Generator
    ) -> tuple[float, float, float, float | None]:
        """Diameter in beams, rotation speed, inclination, and flux if the catalogue sets it."""
        if self.catalogue is None:
            beams = min(
                self.diameter_beams * rng.lognormal(0, self.diameter_scatter), self.largest_beams
            )
            rotation = np.clip(self.rotation_kms * rng.lognormal(0, self.rotation_scatter), 5, 350)
            return beams, rotation, np.degrees(np.arccos(rng.random())), None
        row = self.catalogue[int(rng.integers(len(self.catalogue)))]
        projected = max(row["w20"] - _TURBULENT_W20_KMS, 2) / 2
        rotation = min(projected / max(np.sin(np.radians(row["i"])), 0.05), 450)
        flux = float(row["line_flux_integral"]) if self.catalogue_fluxes else None
        return row["hi_size"] / 7, rotation, row["i"], flux


def read_catalogue(path: Path) -> Table:
    """A galaxy catalogue in the SKA Challenge 2 format, for `Population.catalogue`."""
    units = {"hi_size": u.arcsec, "line_flux_integral": u.Jy * u.Hz, "i": u.deg, "w20": u.km / u.s}
    table = read_table(path, units)
    values = {name: column(table, name, unit) for name, unit in units.items()}
    for name, numbers in values.items():
        if not len(numbers) or not np.isfinite(numbers).all():
            raise InputError(f"{path} lacks values of {name!r}. Give one for every galaxy.")
    return Table(values)
