"""Notice that an input is no longer the file that was opened."""

import os
from typing import IO

from radiosift.errors import InputError

CHANGED = "changed while it was being read. Let whatever writes it finish, and run again."


class ChangedError(InputError):
    """An input was written to, or replaced, during a run."""


class FileWatch:
    """An open file's size and time of change, as they were at first."""

    def __init__(self, file: IO[bytes] | int) -> None:
        self._descriptor = file if isinstance(file, int) else file.fileno()
        self._first = self._state()
        self.size = self._first[0]

    def check(self) -> None:
        """Call after each read. The message lacks its subject, which is the file's name."""
        if self._state() != self._first:
            raise ChangedError(CHANGED)

    def _state(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns
