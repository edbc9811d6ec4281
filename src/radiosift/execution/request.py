"""What `find` was asked for, whatever kind of search answers it."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from astropy import units as u

from radiosift.core.cube import Cube
from radiosift.core.spectral_axis import WIDEST_LINE_CHANNEL_KMS
from radiosift.errors import InputError
from radiosift.execution.arguments import by_contents, in_words
from radiosift.execution.checkpoints import fingerprint
from radiosift.execution.serialisation import digest
from radiosift.execution.workers import Workers
from radiosift.io.inputs import paths_among
from radiosift.io.masks import MaskLike
from radiosift.io.noise_and_primary_beam import Noise
from radiosift.io.opening import BeamLike, CubeLike, open_cube
from radiosift.io.region import RegionLike, region_parts
from radiosift.io.tables.targets import TableLike, target_files
from radiosift.io.wcs.axes import SIGNED_STOKES
from radiosift.models.card import CARD, FINDER, GFINDER, IMAGE_FINDER, SHIPPED, ModelCard, locate
from radiosift.models.runtime import Model

LINE, CONTINUUM = "line", "continuum"
NETWORK, THRESHOLD = "network", "threshold"

_MODES = {FINDER: LINE, GFINDER: LINE, IMAGE_FINDER: CONTINUUM}
# Lines can span channels this many times the widest, and sub-bands are seldom as many as this.
_DOUBT, _FEW_CHANNELS, _FEWEST_LINE_CHANNELS = 5, 32, 3
_FILES = ("beam", "noise", "primary_beam", "mask", "at")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `find` that can change the catalogue, and the device."""

    source: CubeLike
    beam: BeamLike | None = None
    rest_frequency: str | u.Quantity | None = None
    stokes: str | None = None
    noise: Noise | None = None
    primary_beam: CubeLike | None = None
    region: RegionLike | None = None
    mask: MaskLike | None = None
    discard: int | None = None
    layers: int | None = None
    negative: bool = False
    at: TableLike | None = None
    reliability: float = 0.95
    model: str | os.PathLike[str] | None = None
    method: str = NETWORK
    mode: str | None = None
    device: str | None = None

    def open(self) -> Cube:
        """Open the input, with what the user says that it lacks."""
        return open_cube(
            self.source,
            beam=self.beam,
            rest_frequency=self.rest_frequency,
            stokes=self.stokes or "I",
        )

    def signs_for(self, cube: Cube) -> Self:
        """Ask for negative sources too, if the polarisation has no preferred sign."""
        return replace(self, negative=True) if cube.stokes in SIGNED_STOKES else self

    def mode_for(self, cube: Cube) -> str:
        """Which kind of search it is. Options that do not suit that kind are refused."""
        if self.mode not in (None, LINE, CONTINUUM):
            raise InputError(f"--mode is {LINE} or {CONTINUUM}, not {self.mode!r}.")
        if self.method not in (NETWORK, THRESHOLD):
            raise InputError(f"--method is {NETWORK} or {THRESHOLD}, not {self.method!r}.")
        mode = self.mode or usual_mode(cube)
        if self.method == THRESHOLD and self.model is not None:
            raise InputError(f"--method {THRESHOLD} uses no model. Leave out one or the other.")
        if self.mask is not None and self.at is not None:
            raise InputError("--mask and --at each say what the rows are. Give one or the other.")
        given = locate(self.model, SHIPPED)
        if given != SHIPPED and _MODES.get(ModelCard.read(given).architecture) != mode:
            raise InputError(
                f"{self.model} is not a model for a {mode} search, which {cube.name} needs. "
                f"Give one from `radiosift train finder --mode {mode}`."
            )
        return mode

    def architecture_for(self, cube: Cube) -> str:
        """The architecture of the model that was given, or else of the default one for the mode."""
        if (given := locate(self.model, SHIPPED)) != SHIPPED:
            return ModelCard.read(given).architecture
        return FINDER if self.mode_for(cube) == LINE else IMAGE_FINDER

    def load_model(self, default: Path, long_job: bool, workers: Workers) -> Model:
        """A cluster's workers start their own devices, which this machine need not have."""
        model = Model(locate(self.model, default), self.device, long_job)
        if workers.cluster is None:
            model.start()
        return model

    def files(self) -> list[Path]:
        """List the files and folders that the search reads."""
        given = [getattr(self, name) for name in ("source", *_FILES)]
        return paths_among([*given, *region_parts(self.region)]) + target_files(self.at)

    def settings(self) -> dict[str, Any]:
        """For the record: what was given, as JSON can hold it."""
        plain = {"reliability": self.reliability, "negative": self.negative}
        return plain | {
            name: in_words(value)
            for name, value in vars(self).items()
            if value is not None and name not in ("source", "model", *plain)
        }

    def identity(self) -> dict[str, str]:
        """Everything that saved work depends on. Files count by their contents."""
        if not isinstance(self.source, str | os.PathLike):
            raise InputError("Only the search of a file can be resumed. Give its path.")
        # The card holds the graph's hash. Which shipped model is used follows from the rest.
        given = locate(self.model, SHIPPED)
        cards = sorted(given.glob(f"*/{CARD}" if given == SHIPPED else CARD))
        found = {
            "input": fingerprint(self.source),
            "model": digest([card.read_text("utf-8", "replace") for card in cards]),
        }
        for name, value in vars(self).items():
            if name in ("source", "model", "device"):
                continue
            value = region_parts(value) if name == "region" else value
            value = (target_files(value) or value) if name == "at" else value
            spelled = by_contents(value) if name in (*_FILES, "region") else repr(value)
            found[f"--{name.replace('_', '-')}"] = spelled
        return found


def doubts_on_mode(cube: Cube) -> list[str]:
    """A note, if the channels are such that the other kind of search may have been meant."""
    if cube.shape[0] < _FEWEST_LINE_CHANNELS:
        return []
    width, count = np.median(cube.spectral.width_kms), cube.shape[0]
    if usual_mode(cube) == CONTINUUM and width < _DOUBT * WIDEST_LINE_CHANNEL_KMS:
        chosen, other = "averaged and searched as continuum", LINE
    elif usual_mode(cube) == LINE and width > WIDEST_LINE_CHANNEL_KMS / 2 and count < _FEW_CHANNELS:
        chosen, other = "searched for lines, and continuum was subtracted", CONTINUUM
    else:
        return []
    return [
        f"The {count} channels of {width:.0f} km/s were {chosen}. "
        f"For {other} sources, add --mode {other}."
    ]


def usual_mode(cube: Cube) -> str:
    wide = cube.shape[0] == 1 or np.median(cube.spectral.width_kms) > WIDEST_LINE_CHANNEL_KMS
    return CONTINUUM if wide else LINE
