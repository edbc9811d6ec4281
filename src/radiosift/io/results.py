"""From a results folder back to the cube or image that was searched."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from radiosift.core.beam import Beam
from radiosift.core.cube import Cube
from radiosift.errors import InputError
from radiosift.io.inputs import content_digest
from radiosift.io.opening import open_cube

RUN_FILE, CATALOGUE_FILE, COMPONENTS_FILE = "run.json", "catalogue.ecsv", "components.ecsv"
VERDICTS_FILE, REPORT_FILE = "verdicts.ecsv", "report.html"
RUN_FORMAT = 1


def is_results(path: Path) -> bool:
    return (path / RUN_FILE).is_file()


def catalogue_of(folder: Path) -> Path:
    if not (folder / CATALOGUE_FILE).exists():
        raise InputError(
            f"{folder} has no {CATALOGUE_FILE}. Search again, with catalogue among --products."
        )
    return folder / CATALOGUE_FILE


@dataclass(frozen=True, kw_only=True)
class SearchedInput:
    """The input of a search, with the beam and rest frequency that the file itself may lack."""

    path: Path
    is_continuum: bool
    beam: Beam | None
    rest_frequency: str | None
    shape: tuple[int, ...] | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            record = json.loads((folder / RUN_FILE).read_bytes())
            written, settings = record["input"]["path"], record.get("settings", {})
            beam = _stored_beam(record["input"]) or _stored_beam(record.get("search", {}))
            # A folder often moves together with its input.
            places = [written and Path(written)]
            places += [written and home / places[0].name for home in (folder, folder / "..")]
            digest, shape = record["input"].get("digest"), record["input"].get("shape")
            shape = shape and tuple(shape)
            rest_frequency = settings.get("rest_frequency")
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{folder / RUN_FILE} is damaged. Run `radiosift find` again."
            ) from None
        if record.get("format_version", RUN_FORMAT) != RUN_FORMAT:
            raise InputError(f"{folder} was written by a newer radiosift. Upgrade.")
        present = [place for place in places if place and place.exists()]
        found = next(
            (each for each in present if not digest or digest == content_digest(each)), None
        )
        if present and found is None:
            raise _replaced(present[0])
        if found is None:
            raise InputError(
                f"The input of {folder} is not at {written or 'a known path'}. "
                "Put it there or beside the folder, or run `radiosift find` on its file."
            )
        return cls(
            path=found,
            is_continuum=record.get("mode") == "continuum",
            beam=beam,
            rest_frequency=rest_frequency,
            shape=shape,
        )

    def open(self) -> Cube:
        cube = open_cube(self.path, rest_frequency=self.rest_frequency)
        # Of the first release's inputs, only the shape is known.
        first = 1 if self.is_continuum else 0
        if self.shape and self.shape[first:] != cube.shape[first:]:
            raise _replaced(self.path)
        # The record has none of the channels' own beams, so the file's are kept if they agree.
        if not (self.beam and cube.has_sky) or (cube.beam and self.beam.is_close(cube.beam)):
            return cube
        return open_cube(cube, beam=self.beam)


def _replaced(path: Path) -> InputError:
    return InputError(
        f"{path} has changed since it was searched, so the catalogue is not of its pixels. "
        "Put the old file back, or run `radiosift find` again."
    )


def _stored_beam(section: dict[str, Any]) -> Beam | None:
    """The beam in a part of run.json. The first release stored it only as rounded text."""
    if "beam_deg" in section:
        return section["beam_deg"] and Beam(*map(float, section["beam_deg"]))
    found = re.fullmatch(r"(\S+) x (\S+) arcsec at (\S+) deg", section.get("beam") or "")
    return Beam(float(found[1]) / 3600, float(found[2]) / 3600, float(found[3])) if found else None
