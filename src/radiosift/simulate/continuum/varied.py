"""Mock images for training, in which everything changes from seed to seed."""

from dataclasses import dataclass, replace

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
        beam_ratio=min(dice.scale(1, 3.5), (beam_pix / 2.1) ** 2) if dice.chance(0.5) else 1.0,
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
        density = dice.scale(low, high) if low else 0
        return int(dice.rng.poisson(beams * density / 1e3)) * dice.chance(present)

    crowded, empty = dice.chance(0.12), dice.chance(0.25)
    slope, rare = dice.even(0.5, 1.2), dice.scale(0.03, 0.5) if empty else 1.0
    faint = count(25, 130, 1) if crowded else count(1.5 * rare**2, 15 * rare**2, 1)
    discs = round(faint * (dice.even(0.3, 1) if crowded else dice.even(0, 0.6) * dice.chance(0.5)))
    typical, lowest = dice.scale(0.3, 1.1), 1.0 if crowded else dice.even(2, 3)
    variety = dice.even(0.2, 1) * dice.chance(0.75)
    # Radio galaxies are a few percent of all sources, but many of the bright ones.
    active = rare * dice.scale(0.5, 2) * dice.chance(0.85)
    lobed = Group("double", 0, (4, 5000), dice.even(0.35, 0.7), (0.4, 8), (0.25, 1.3), variety)
    lobed = replace(lobed, mostly_small=True)
    # Small lobes on long arms, of which little else shows.
    lobes = dice.even(0.55, 1), dice.even(1.2, 3.2)
    wide = Group("double", 0, (dice.scale(4, 10), 600), 0.3, (1, dice.even(4, 8)), lobes)
    wide = replace(wide, variety=variety * dice.chance(0.5))
    real = replace(lobed, kind="real", size=(2, 24), templates=templates)
    large = replace(lobed, snr=(2, 1000), slope=0.3, size=(4, 25))
    diffuse = Group("diffuse", 0, (0.8, dice.scale(3, 100)), 0.5, (3, 15), variety=variety)
    groups = [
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
        Group("point", count(0.5, 10, 0.2), (dice.scale(6, 150), 3000), slope),
        Group(
            "resolved",
            count(0.1 * rare, 3 * rare, 0.6),
            (dice.scale(3, 20), 1000),
            dice.even(0.6, 1.1),
            (0.5, dice.even(1, 4)),
            variety=variety * dice.chance(0.5),
        ),
        replace(lobed, count=count(0.2 * active, 0.5 * active, 1)),
        replace(lobed, kind="triple", count=count(0.05 * active, 0.2 * active)),
        replace(wide, count=count(0.03 * active, 0.25 * active)),
        replace(wide, kind="triple", count=count(0.03 * active, 0.2 * active)),
        replace(real, count=count(0.2 * active, 0.5 * active) * bool(templates)),
        replace(large, kind="tail", count=count(0.01 * rare, 0.06 * rare), size=(3, 15)),
        replace(diffuse, count=count(0.04 * rare, 0.3 * rare, 0.7)),
        Group("bright", count(0.02, 0.15, 0.6), (200, 2e4), 0.2),
    ]
    if dice.chance(0.9 if empty else 0.5):
        # The field was chosen for one source.
        longest = np.clip(np.sqrt(beams) / 2, 4, 45)
        kind = str(
            dice.rng.choice(
                [
                    "double",
                    "double",
                    "triple",
                    "shell",
                    "shell",
                    "tail",
                    *["real"] * 2 * bool(templates),
                ]
            )
        )
        size = (0.6, longest / 2.5) if kind in ("double", "triple") else (3, longest)
        groups.append(
            replace(
                large, kind=kind, count=1, snr=(2, 3e4), slope=0.25, size=size, templates=templates
            )
        )
    depth = dice.scale(1, 300) ** dice.chance(0.6) if empty else 1.0
    return tuple(
        replace(each, snr=(each.snr[0] * depth**0.5, each.snr[1] * depth)) for each in groups
    )
