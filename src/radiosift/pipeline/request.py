"""What `find` was asked for, whatever kind of search answers it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from astropy import units as u
from astropy.table import Table

from radiosift.beam import Beam
from radiosift.errors import InputError
from radiosift.io.opening import CubeLike
from radiosift.models.card import CARD, SHIPPED, locate
from radiosift.models.runtime import Model
from radiosift.noise.given import Noise
from radiosift.pipeline.packing import digest
from radiosift.pipeline.saved import fingerprint
from radiosift.pipeline.workers import Workers

TableLike: TypeAlias = str | os.PathLike[str] | Table

_FILES = ("noise", "primary_beam", "at")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `find` that can change the catalogue, and the device."""

    source: CubeLike
    beam: str | u.Quantity | Beam | None = None
    rest_frequency: str | u.Quantity | None = None
    noise: Noise | None = None
    primary_beam: str | os.PathLike[str] | None = None
    region: str | None = None
    discard: int | None = None
    layers: int | None = None
    negative: bool = False
    at: TableLike | None = None
    reliability: float = 0.95
    model: str | os.PathLike[str] | None = None
    device: str | None = None

    def load_model(self, default: Path, long_job: bool, workers: Workers) -> Model:
        """A cluster's workers start their own devices, which this machine need not have."""
        model = Model(locate(self.model, default), self.device, long_job)
        if workers.cluster is None:
            model.start()
        return model

    def settings(self) -> dict[str, Any]:
        """For the record: what was given, as JSON can hold it."""
        plain = {"reliability": self.reliability, "negative": self.negative}
        return plain | {
            name: "a table" if isinstance(value, Table) else str(value)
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
            if isinstance(value, Table):
                value = digest([str(value.dtype), *map(repr, value.as_array().tolist())])
            elif name in _FILES and isinstance(value, str | os.PathLike) and os.path.exists(value):  # noqa: PTH110 - Path.exists raises on a name that is too long
                value = fingerprint(value)
            found[f"--{name.replace('_', '-')}"] = repr(value)
        return found
