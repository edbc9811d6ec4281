"""Bytes by position, and the two ways in which a file is refused."""

import threading
import weakref
from pathlib import Path
from typing import Protocol

from radiosift.core.file_watch import FileWatch
from radiosift.errors import InputError


class Bytes(Protocol):
    """What the parsers read: `bytes`, or a file that is too large to hold."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> bytes: ...


class FileBytes:
    """An open file that several threads can slice."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self._watch = FileWatch(self._file)
        self._size = self._watch.size
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice, /) -> bytes:
        start, stop, _ = part.indices(self._size)
        with self._lock:
            self._file.seek(start)
            content = self._file.read(max(stop - start, 0))
        self._watch.check()
        return content


def damaged(part: str, cause: str) -> InputError:
    return InputError(f"is damaged in {part}: {cause}. Copy or compress it again.")


def truncated(part: str) -> InputError:
    return InputError(f"is truncated: it ends in {part}. Copy it again.")


def unsupported(feature: str) -> InputError:
    return InputError(
        f"uses {feature}, which radiosift does not read. Convert it to FITS with another decoder."
    )
