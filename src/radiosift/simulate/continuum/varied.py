"""Mock images for training, in which everything changes from seed to seed."""

from dataclasses import dataclass

import numpy as np

from radiosift.simulate.continuum.faults import ImageArtefacts
from radiosift.simulate.continuum.mock import MockImage
from radiosift.simulate.continuum.shapes import Group
from radiosift.simulate.continuum.templates import RadioGalaxy
from radiosift.simulate.telescope import Telescope


@dataclass(frozen=True)
class _Dice:
    rng: np.random.Generator

    def even(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.rng.random())

    def chance(self, share: float) -> bool:
        return bool(self.rng.random() < share)


def varied_image(
    seed: int, shape: tuple[int, int] = (512, 512), templates: tuple[RadioGalaxy, ...] = ()
) -> MockImage:
    """A random telescope, sky and set of faults."""
    dice = _Dice(np.random.default_rng([seed, 0]))
    telescope = _telescope(dice)
    beams = shape[0] * shape[1] / telescope.beam_pix**2
    return MockImage(
        shape=shape,
        telescope=telescope,
        groups=_groups(dice, beams, templates),
        artefacts=_artefacts(dice, telescope),
        seed=seed,
    )


def _telescope(dice: _Dice) -> Telescope:
    beam_pix = dice.scale(2.2, 7)
    return Telescope(
        beam_pix=beam_pix,
        beam_ratio=min(dice.scale(1, 2.2), (beam_pix / 2.1) ** 2) if dice.chance(0.5) else 1.0,
        beam_pa_deg=dice.even(0, 180),
        pixel_arcsec=1.5,
        channel_hz=1e8,
        rms_jy=1e-4,
        # Uniform weighting, or a restoring beam wider than the dirty one, gives the low powers.
        noise_power=dice.even(0.8, 1.3) if dice.chance(0.55) else dice.even(0.1, 2),
        cutoff=dice.even(0.9, 1.5) if dice.chance(0.45) else dice.even(1.5, 2.5),
        hole=dice.even(0.01, 0.06) * dice.chance(0.3),
        floor=dice.scale(1e-6, 1e-3) if dice.chance(0.85) else dice.scale(1e-3, 3e-2),
        ripple=dice.even(0, 0.6) * dice.chance(0.35),
    )


def _artefacts(dice: _Dice, telescope: Telescope) -> ImageArtefacts:
    # A restored source would have power beyond a low cut-off, where there is no noise to hide it.
    dirty = telescope.cutoff < 1.5 or dice.chance(0.2)
    highest = dice.scale(5, 40)
    return ImageArtefacts(
        edge_noise=dice.scale(1, 2.2) if dice.chance(0.6) else 1.0,
        patchy_noise=dice.even(0, 0.25) * dice.chance(0.3),
        streaks=dice.even(0, 1) * dice.chance(0.35),
        background=dice.scale(0.05, 0.7) * dice.chance(0.3),
        stripes=dice.scale(0.1, 1.2) * dice.chance(0.15),
        clean_depth=dice.even(2, 6) * dirty,
        spoilt_above=dice.scale(150, 2000) if dice.chance(0.4) else np.inf,
        sidelobe_peak=(3, highest),
        sidelobe_beams=(6, dice.even(12, 35)),
        raised_noise=dice.scale(1, 4) if dice.chance(0.6) else 1.0,
        padding=str(dice.rng.choice(["", "round", "cut"], p=[0.8, 0.1, 0.1])),
        pad_value=np.nan if dice.chance(0.6) else 0.0,
    )


def _groups(dice: _Dice, beams: float, templates: tuple[RadioGalaxy, ...]) -> tuple[Group, ...]:
    """`beams` is the area in squares of one beam width."""

    def count(low: float, high: float, present: float = 0.85) -> int:
        """For a density between `low` and `high` per thousand such squares."""
        return int(dice.rng.poisson(beams * dice.scale(low, high) / 1e3)) * dice.chance(present)

    crowded, empty = dice.chance(0.2), dice.chance(0.06)
    slope, rare = dice.even(0.5, 1.2), 0.1 if empty else 1.0
    faint = count(25, 130, 1) if crowded else count(1.5 * rare, 15 * rare, 1)
    discs = round(faint * (dice.even(0.3, 1) if crowded else dice.even(0, 0.6) * dice.chance(0.5)))
    typical, lowest = dice.scale(0.3, 1.1), 1.0 if crowded else dice.even(2, 3)
    variety = dice.even(0, 1) * dice.chance(0.65)
    arms = 1.0, dice.even(4, 8)
    lobes = dice.even(0.55, 1), dice.even(1.2, 3.2)
    bright = dice.scale(4, 10), dice.scale(40, 600)
    alike = (faintest := dice.scale(6, 150)), faintest * dice.scale(1.05, 3)
    return (
        Group("point", faint - discs, (lowest, 3000), slope),
        Group(
            "resolved",
            discs,
            (lowest, 3000),
            slope,
            (typical / 3, typical * 3),
            variety=dice.even(0, 1.5),
            by_flux=True,
        ),
        Group("pair", count(0.08 * rare, 0.8 * rare), (5, 200), dice.even(0.2, 0.8), (0.6, 2)),
        # Without these, any two points that are alike would be taken for a double.
        Group("pair", count(0.1 * rare, 1.5 * rare, 0.7), alike, 0, (2, 12)),
        Group("point", count(1, 15, 0.15), alike, 0),
        Group("resolved", count(0.15 * rare, 1.2 * rare), (3, 300), 0.6, (0.5, 4), variety=variety),
        Group("double", count(0.1 * rare, 0.6 * rare), bright, 0.3, arms, lobes, variety),
        Group("triple", count(0.1 * rare, 0.6 * rare), bright, 0.3, arms, lobes, variety),
        Group(
            "diffuse",
            count(0.08 * rare, 0.4 * rare),
            (0.8, dice.scale(3, 100)),
            0.5,
            (3, dice.even(7, 15)),
            variety=variety,
        ),
        Group(
            "real",
            count(0.05 * rare, 0.5 * rare, 0.7 * bool(templates)),
            (6, 500),
            0.3,
            (2, 18),
            templates=templates,
        ),
        Group("bright", count(0.02, 0.15, 0.6), (200, 2e4), 0.2),
    )
