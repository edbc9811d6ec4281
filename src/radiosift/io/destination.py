"""Write one file whole, or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from radiosift.errors import InputError


def check_fits_name(out: Path) -> None:
    if out.suffix.lower() not in (".fits", ".fit", ".fts"):
        raise InputError(f"{out} must end in .fits, since it is written as plain FITS.")


def check_free(outputs: Iterable[Path], overwrite: bool, source: object = None) -> None:
    """Fail if writing these files would replace the input, or anything else unasked."""
    for out in outputs:
        if out.is_dir():
            raise InputError(f"{out} is a folder. Give a file name.")
        if out.exists() and isinstance(source, str | os.PathLike) and out.samefile(source):
            raise InputError(f"Writing to {out} would replace the input. Choose another name.")
        if (
            isinstance(source, str | os.PathLike)
            and Path(source).resolve() in out.resolve().parents
        ):
            raise InputError(f"{out} is inside the input. Choose another place.")
        if out.exists() and not overwrite:
            raise InputError(f"{out} already exists. Add --overwrite, or choose another name.")


@contextmanager
def staged(out: Path, source: object, overwrite: bool) -> Iterator[Path]:
    """A path to write to, which becomes `out` if the block ends without an error."""
    check_free([out], overwrite, source)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(dir=out.parent, prefix=".writing-")
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Choose another name.") from None
    with staging as folder:
        partial = Path(folder, "partial")
        yield partial
        # The job may have taken hours.
        check_free([out], overwrite, source)
        partial.replace(out)
