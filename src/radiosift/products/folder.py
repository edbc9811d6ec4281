"""Write a results folder whole, or not at all."""

import json
import shutil
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from radiosift.errors import InputError
from radiosift.io.destination import check_free
from radiosift.io.results import RUN_FILE
from radiosift.products.choices import load_writer, parse_products, products_for
from radiosift.products.findings import Findings

# `classify` and `rank` add these. They name sources by id, so would mislead beside a new catalogue.
_DERIVED = [
    *("classes.ecsv", "classes.html", ".features.npz"),
    *("ranking.ecsv", "ranking.top.png", "ranking.map.png", "ranking.groups.png"),
]


def check_folder(folder: Path, overwrite: bool, source: Path | str | None = None) -> None:
    """Fail now if writing to `folder` would fail, or would replace results unasked."""
    if (folder / RUN_FILE).exists() and not overwrite:
        raise InputError(
            f"{folder} already holds results. Add --overwrite, or choose another with -o."
        )
    check_free([folder / RUN_FILE], True, source)
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another with -o."
        ) from None


def write_folder(
    findings: Findings, folder: Path, products: str | Iterable[str], overwrite: bool
) -> None:
    """Products are made in a hidden folder, then moved; run.json, which lists them, goes last."""
    asked = parse_products(products)
    names = products_for(asked, findings.mode, findings.cube)
    check_folder(folder, overwrite, findings.run["input"]["path"])
    folder.mkdir(parents=True, exist_ok=True)
    started = time.perf_counter()
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as name:
        staging = Path(name)
        _write_products(findings, staging, names)
        files = sorted(path.name for path in staging.iterdir())
        timings = findings.run["seconds"] | {"writing": round(time.perf_counter() - started, 3)}
        record = findings.run | {"seconds": timings, "products": asked, "files": files}
        (staging / RUN_FILE).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        _clear(folder, files, findings.run["input"]["path"], overwrite)
        for file in (*files, RUN_FILE):
            (staging / file).replace(folder / file)
    # What a run that was killed while writing left behind.
    for leftover in folder.glob(".writing-*"):
        shutil.rmtree(leftover, ignore_errors=True)


def _write_products(findings: Findings, folder: Path, names: list[str]) -> None:
    started = (load_writer(name, findings.mode)(findings, folder) for name in names)
    if writers := [writer for writer in started if writer]:
        from radiosift.products.line.cutouts import write_sources

        write_sources(findings, writers)
    if findings.write_extras is not None:
        findings.write_extras(folder)


def _clear(folder: Path, files: list[str], source: str | None, overwrite: bool) -> None:
    """Remove the products of an earlier run, and nothing else."""
    try:
        listed = json.loads((folder / RUN_FILE).read_bytes())["files"] + _DERIVED
    except (OSError, ValueError, KeyError, TypeError):
        listed = []
    doomed = [path for path in folder.iterdir() if path.name in (*files, *listed, RUN_FILE)]
    for path in doomed:
        if source is not None and Path(source).is_relative_to(path.resolve()):
            raise InputError(
                f"Writing to {folder} would replace the input. Choose another with -o."
            )
        if path.is_dir() and not path.is_symlink() and path.name not in listed:
            raise InputError(
                f"{path} is a folder that no earlier search made. Move it, or choose another -o."
            )
        if not overwrite:
            raise InputError(f"{path} already exists. Add --overwrite, or choose another with -o.")
    for path in sorted(doomed, key=lambda path: path.name != RUN_FILE):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
