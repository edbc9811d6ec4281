"""Keep a folder's verdicts on disk, whoever else is writing them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from filelock import FileLock

from radiosift.errors import InputError
from radiosift.io.results import VERDICTS_FILE
from radiosift.io.tables.reading import read_table
from radiosift.io.tables.verdict_places import Matches, find_matches, place_verdict
from radiosift.io.tables.verdicts import COLUMN_NAMES, HEADER, Verdict, parse_verdicts
from radiosift.ranking.collection import Collection
from radiosift.review.candidates import Candidates

_PATIENCE_S = 10


class ConflictError(Exception):
    """The verdict is no longer what the sender last saw."""


class VerdictStore:
    """Verdicts whose sources are no longer in the collection are kept, for a later search.

    Attributes
    ----------
    by_row : dict
        The verdict on each judged row, oldest first. It is replaced, never changed. The rows of
        any candidates come after those of the collection.
    carried : set
        The rows whose verdicts were given in another search.
    parts : dict
        By row, the verdicts that count for no row, and whose sources that one has taken in.
    """

    def __init__(
        self, folder: Path, collection: Collection, candidates: Candidates | None = None
    ) -> None:
        self.path, self._collection = folder.resolve() / VERDICTS_FILE, collection
        if self.path.is_symlink():
            raise InputError(f"{self.path} is a link. Put the table itself there.")
        self._candidates, self._thread_lock = candidates, Lock()
        self._file_lock = FileLock(self.path.with_name(f".{VERDICTS_FILE}.lock"), _PATIENCE_S)
        self.by_row: dict[int, Verdict] = {}
        self.carried: set[int] = set()
        self.parts: dict[int, list[Verdict]] = {}
        self.unmatched = 0
        # The text of each verdict, under its row; or under a negative number, if it has none.
        self._lines: dict[int, str] = {}
        self._version: tuple[int, ...] | None = None
        try:
            self.refresh()
        except OSError as error:
            raise InputError(
                f"Cannot write verdicts in {folder}: {error.strerror or error}. Review a copy."
            ) from None

    def refresh(self) -> None:
        """Take in what other programs have written."""
        with self._up_to_date():
            pass

    def change(self, row: int, new: Mapping[str, Any], old: Mapping[str, Any]) -> None:
        """Set some fields, if they still hold `old`. Returns once the table is on disk."""
        blank = self._blank(row)
        with self._up_to_date():
            before = self.by_row.get(row, blank)
            if any(getattr(before, name) not in (old[name], new[name]) for name in new):
                raise ConflictError
            said = {"verdict": before.verdict, "kind": before.kind, "score": before.score, **new}
            after = replace(blank, time=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}", **said)
            by_row, lines = dict(self.by_row), dict(self._lines)
            by_row.pop(row, None)
            if row in self.carried and row in self.parts:
                # It is of one part of this row, which a later search may list again.
                lines[min([0, *lines]) - 1] = lines[row]
            lines.pop(row, None)
            if not after.is_blank:
                by_row[row] = after
            # A blank line keeps other searches' verdicts from passing to a row that was cleared.
            if not after.is_blank or self.unmatched or self.carried - {row}:
                lines[row] = after.line(self.path.parent)
            self._write(HEADER + "".join(lines.values()))
            self.by_row, self._lines, self._version = by_row, lines, self._version_on_disk()
            if row in self.carried and row in self.parts:
                self.parts[row].append(before)
            self.carried.discard(row)

    def _blank(self, row: int) -> Verdict:
        if self._candidates is None or row < len(self._collection):
            return self._collection.blank_verdict(row)
        number = row - len(self._collection)
        return place_verdict(self._candidates.table, number, self._candidates.cube)

    @contextmanager
    def _up_to_date(self) -> Iterator[None]:
        with self._thread_lock, self._file_lock:
            if (version := self._version_on_disk()) != self._version:
                self._load(version is not None)
                self._version = version
            yield

    def _version_on_disk(self) -> tuple[int, ...] | None:
        with suppress(FileNotFoundError):
            status = self.path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return None

    def _load(self, exists: bool) -> None:
        verdicts = []
        if exists:
            verdicts = parse_verdicts(table := read_table(self.path), self.path)
            if added := [name for name in table.colnames if name not in COLUMN_NAMES]:
                raise InputError(
                    f"{self.path} has a column {added[0]!r}, which the next verdict would erase. "
                    "Move it to a copy of the table."
                )
        rows, exact, hosts = (each.tolist() for each in self._matches(verdicts))
        own = {row: number for number, row in enumerate(rows) if row >= 0}
        spare = [number for number, row in enumerate(rows) if own.get(row) != number]
        parts: dict[int, list[Verdict]] = {}
        for number in spare:
            parts.setdefault(hosts[number], []).append(verdicts[number])
        self.by_row = {row: verdicts[n] for row, n in own.items() if not verdicts[n].is_blank}
        self.carried, self.parts = {row for row, n in own.items() if not exact[n]}, parts
        self.unmatched = sum(not verdicts[number].is_blank for number in spare)
        self._lines = {
            row if own.get(row) == number else -1 - number: verdicts[number].line(self.path.parent)
            for number, row in enumerate(rows)
        }

    def _matches(self, verdicts: list[Verdict]) -> Matches:
        catalogue, cube = self._collection.cutouts.catalogue, self._collection.cube
        if cube is None or catalogue is None:
            rows = self._collection.rows_of(verdicts)
            return Matches(rows, rows >= 0, np.full(len(rows), -1))
        candidates = None if self._candidates is None else self._candidates.table
        return find_matches(verdicts, catalogue, cube, candidates)

    def _write(self, text: str) -> None:
        """A crash at any moment leaves either the old table or the new one."""
        partial = self.path.with_name(f".{VERDICTS_FILE}.partial")
        partial.unlink(missing_ok=True)
        with partial.open("x", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path)
        # The new name must reach the disk too. Windows and some network disks have no such call.
        with suppress(OSError):
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
