"""Hidden folders for unfinished files, which one run at a time holds and a later one clears."""

import re
import shutil
import socket
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from radiosift.errors import InputError

_PREFIX, _LOCK = ".writing-", "lock"
_CLAIM = re.compile(r"\.writing-[0-9a-f]{10}")
# Version 0.1 kept no lock in these, so only their age shows that they are abandoned.
_IDLE_S = 3600
_UNLOCKED = re.compile(r"\.writing-[a-z0-9_]{8}")
# Long enough for another run to look whether the lock is free.
_PATIENCE_S = 0.3


@contextmanager
def claimed(folder: Path, target: Path) -> Iterator[None]:
    """Make `folder` and lock it, or say that another run is writing `target`.

    The system frees the lock of a run that is killed. Folders that were made here and have stayed
    empty are removed.
    """
    made = [each for each in (folder, *folder.absolute().parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
    try:
        # Some cluster file systems have no locks.
        with suppress(NotImplementedError):
            lock.acquire(_PATIENCE_S)
    except Timeout:
        raise InputError(
            f"Another run is writing {target}. Wait for it, or choose another name."
        ) from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (folder / _LOCK).unlink(missing_ok=True)
            for each in made or [folder]:
                each.rmdir()


@contextmanager
def staging_folder(parent: Path, target: Path) -> Iterator[Path]:
    """Give an empty folder in `parent`, for what will become `target`.

    An OSError in the block becomes one line about `target`.
    """
    key = target.name if target != parent else ""
    claim = parent / f"{_PREFIX}{zlib.crc32(key.encode(errors='replace')):010x}"
    try:
        with claimed(claim, target):
            _clear_leftovers(claim)
            with tempfile.TemporaryDirectory(
                dir=claim, prefix=_host(), ignore_cleanup_errors=True
            ) as folder:
                yield Path(folder)
    except OSError as error:
        cause = error.strerror or str(error)
        raise InputError(
            f"Cannot write {target}: {cause}. Make room, or choose another place."
        ) from None


def _clear_leftovers(own: Path) -> None:
    """Remove what killed runs left. Another machine's lock may not show here, so its work stays."""
    for work in own.iterdir():
        if work.is_dir():
            shutil.rmtree(work, ignore_errors=True)
    for other in own.parent.glob(f"{_PREFIX}*"):
        with suppress(OSError, NotImplementedError):
            if _UNLOCKED.fullmatch(other.name):
                if _is_idle(other):
                    shutil.rmtree(other)
            elif other != own and _CLAIM.fullmatch(other.name) and any(other.glob(f"{_host()}*")):
                with FileLock(other / _LOCK, 0):
                    shutil.rmtree(other)


def _is_idle(folder: Path) -> bool:
    return time.time() - max(path.stat().st_mtime for path in (folder, *folder.iterdir())) > _IDLE_S


def _host() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}-"
