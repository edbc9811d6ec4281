"""Know an input again: during a run, and later from its results."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from radiosift.core.file_watch import CHANGED, ChangedError

# Stored in run.json, so these never change.
_SAMPLES, _SAMPLE_BYTES = 64, 2**17


def paths_among(values: Iterable[object]) -> list[Path]:
    """Pick the values that name a file, or a CASA or MIRIAD folder."""
    paths = (Path(each) for each in values if isinstance(each, str | os.PathLike))
    # Path.is_file raises on a name that is too long.
    return [
        each
        for each in paths
        if any(map(os.path.isfile, (each, each / "table.dat", each / "header")))
    ]


def files_in(path: Path) -> list[Path]:
    """List a file, or a folder's files. CASA writes to its lock whenever an image is opened."""
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [each for each in found if each.is_file() and each.name != "table.lock"]


def content_digest(path: Path) -> str:
    """Hash the sizes of an input's files and 8 MiB of each, which a copy keeps wherever it lies."""
    digest = hashlib.sha256()
    # CASA and MIRIAD add to their logs without changing the image.
    for each in files_in(path):
        if each == path or not {"logtable", "history"} & {*each.relative_to(path).parts}:
            digest.update(b"%d" % (size := each.stat().st_size))
            with each.open("rb") as file:
                for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                    file.seek(start)
                    digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


@contextmanager
def unchanged(
    inputs: Iterable[object], undo: Callable[[], object] = lambda: None
) -> Iterator[None]:
    """Call `undo` and fail, however the block ends, if an input is not as it was at the start."""
    before = {path: _state(path) for path in paths_among(inputs)}
    try:
        yield
    finally:
        for path, state in before.items():
            if _state(path) != state:
                undo()
                raise ChangedError(f"{path} {CHANGED}") from None


def _state(path: Path) -> list[tuple[int, int, int]]:
    with suppress(OSError):
        statuses = map(Path.stat, files_in(path))
        return [(each.st_ino, each.st_size, each.st_mtime_ns) for each in statuses]
    return []
