"""Write one file whole, or not at all."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from radiosift.errors import InputError
from radiosift.io.inputs import paths_among, unchanged
from radiosift.io.staging import staging_folder

_HEADER_BYTES = 2**14


def check_fits_name(out: Path) -> None:
    if out.suffix.lower() not in (".fits", ".fit", ".fts"):
        raise InputError(f"{out} must end in .fits, since it is written as plain FITS.")


def check_free(outputs: Iterable[Path], overwrite: bool, *inputs: object) -> None:
    """Fail if these files cannot be written, or would replace an input, or anything unasked."""
    sources = paths_among(inputs)
    for out in outputs:
        if out.is_dir():
            raise InputError(f"{out} is a folder. Give a file name.")
        if out.exists() and any(map(out.samefile, sources)):
            raise InputError(f"Writing to {out} would replace the input. Choose another name.")
        if {each.resolve() for each in sources if each.is_dir()} & {*out.resolve().parents}:
            raise InputError(f"{out} is inside the input. Choose another place.")
        if out.exists() and not overwrite:
            raise InputError(f"{out} already exists. Add --overwrite, or choose another name.")
        _check_writable(out.parent)


def check_ours(table: Path, *companions: Path) -> None:
    """Fail if files that the user did not name exist, and radiosift did not write `table`."""
    found = [path for path in (table, *companions) if path.exists()]
    if found and not starts_with_mark(table, b"format_version"):
        raise InputError(
            f"{found[0]} already exists, and radiosift did not write it. "
            "Move it, or choose another output."
        )


def starts_with_mark(path: Path, mark: bytes) -> bool:
    """Say whether the first kilobytes of a file, where its header is, hold some text."""
    with suppress(OSError), path.open("rb") as file:
        return mark in file.read(_HEADER_BYTES)
    return False


def _check_writable(folder: Path) -> None:
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise InputError(f"Cannot write to {folder}: {nearest} is a file. Give a folder.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another place."
        ) from None


@contextmanager
def staged(out: Path, overwrite: bool, *inputs: object) -> Iterator[Path]:
    """A path to write to, which becomes `out` if the block ends well and no input has changed."""
    check_free([out], overwrite, *inputs)
    with staging_folder(out.parent, out) as folder:
        with unchanged(inputs):
            yield folder / "partial"
        # The job may have taken hours.
        check_free([out], overwrite, *inputs)
        (folder / "partial").replace(out)
