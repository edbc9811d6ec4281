"""Write a results folder whole, or not at all."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from threadpoolctl import threadpool_limits

from radiosift.errors import InputError
from radiosift.io.destination import check_free
from radiosift.products.cubelets import CubeletWriter, CutWriter
from radiosift.products.cutouts import Cutouts, SourceWriter
from radiosift.products.findings import Findings
from radiosift.products.maps import MomentWriter
from radiosift.products.mask import write_mask, write_sky_mask
from radiosift.products.noise import write_noise, write_noise_cube
from radiosift.products.regions import write_regions
from radiosift.products.report import ReportWriter
from radiosift.products.sofia import SofiaWriter
from radiosift.products.spectra import SpectrumWriter
from radiosift.products.tables import write_csv, write_fits_table, write_votable

RUN_FILE = "run.json"

WRITERS: dict[str, Callable[[Findings, Path], SourceWriter | None]] = {
    "catalogue": lambda findings, folder: findings.catalogue.write(folder / "catalogue.ecsv"),
    "votable": lambda findings, folder: write_votable(findings.catalogue, folder / "catalogue.xml"),
    "fits": lambda findings, folder: write_fits_table(
        findings.catalogue, folder / "catalogue.fits"
    ),
    "csv": lambda findings, folder: write_csv(findings.catalogue, folder / "catalogue.csv"),
    "regions": lambda findings, folder: write_regions(findings, folder / "sources.reg"),
    "mask": lambda findings, folder: write_mask(findings, folder / "mask.fits"),
    "mask-2d": lambda findings, folder: write_sky_mask(findings, folder / "mask-2d.fits"),
    "moments": MomentWriter,
    "noise": write_noise,
    "noise-cube": lambda findings, folder: write_noise_cube(findings, folder / "noise-cube.fits"),
    "cubelets": CubeletWriter,
    "spectra": SpectrumWriter,
    "pv": CutWriter,
    "report": ReportWriter,
    "sofia": SofiaWriter,
}
"""Each writes its product at once, or returns a writer that wants the pixels of every source."""

DEFAULT_PRODUCTS = "catalogue,mask,moments,report"


def parse_products(products: str | Iterable[str]) -> list[str]:
    names = [
        name.strip() for name in (products.split(",") if isinstance(products, str) else products)
    ]
    for name in names:
        if name not in WRITERS:
            raise InputError(
                f"There is no product called {name!r}. Choose from {', '.join(WRITERS)}."
            )
    return list(dict.fromkeys(names))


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
    names = parse_products(products)
    check_folder(folder, overwrite, findings.run["input"]["path"])
    folder.mkdir(parents=True, exist_ok=True)
    started = time.perf_counter()
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as name:
        staging = Path(name)
        _write_products(findings, staging, names)
        files = sorted(path.name for path in staging.iterdir())
        timings = findings.run["seconds"] | {"writing": round(time.perf_counter() - started, 3)}
        record = findings.run | {"seconds": timings, "products": names, "files": files}
        (staging / RUN_FILE).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        _clear(folder, files, findings.run["input"]["path"], overwrite)
        for file in (*files, RUN_FILE):
            (staging / file).replace(folder / file)


def _write_products(findings: Findings, folder: Path, names: list[str]) -> None:
    """Read each source once, however many products show it."""
    writers = [writer for name in names if (writer := WRITERS[name](findings, folder))]
    if not writers:
        return
    # The matrices are small, so more BLAS threads would only spin, and double the CPU time.
    with threadpool_limits(1):
        for cutout in Cutouts(findings, max(writer.sky_margin for writer in writers)):
            for writer in writers:
                writer.add(cutout)
    for writer in writers:
        writer.finish()
    if findings.heat is not None:
        from radiosift.products.heat import write_heat_pictures

        write_heat_pictures(findings, folder)


def _clear(folder: Path, files: list[str], source: str | None, overwrite: bool) -> None:
    """Remove the products of an earlier run, and nothing else."""
    try:
        earlier = json.loads((folder / RUN_FILE).read_bytes())["files"]
    except (OSError, ValueError, KeyError, TypeError):
        earlier = []
    doomed = [path for path in folder.iterdir() if path.name in (*files, *earlier, RUN_FILE)]
    for path in doomed:
        if source is not None and Path(source).is_relative_to(path.resolve()):
            raise InputError(
                f"Writing to {folder} would replace the input. Choose another with -o."
            )
        if not overwrite:
            raise InputError(f"{path} already exists. Add --overwrite, or choose another with -o.")
    for path in sorted(doomed, key=lambda path: path.name != RUN_FILE):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
