"""`radiosift find`."""

import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from radiosift.cli.display import progress_bars, say

if TYPE_CHECKING:
    from radiosift.pipeline import Result

Output = Annotated[Path | None, Parameter(name=["--output", "-o"])]

_ROWS_SHOWN = 5


def find(
    input: Path,
    /,
    *,
    output: Output = None,
    beam: str | None = None,
    rest_frequency: str | None = None,
    noise: str | None = None,
    primary_beam: Path | None = None,
    region: str | None = None,
    discard: int | None = None,
    layers: int | None = None,
    negative: bool = False,
    at: Path | None = None,
    reliability: float = 0.95,
    model: Path | None = None,
    threads: int | None = None,
    products: str | None = None,
    overwrite: bool = False,
) -> None:
    """Find and measure the sources in a spectral-line cube.

    Parameters
    ----------
    input
        A cube: FITS, JPEG2000, HDF5, CASA, MIRIAD or NDF.
    output
        The results folder; NAME_sources in the current folder by default.
    beam
        The beam, if the file lacks it: 30arcsec, or 30arcsec,20arcsec,45deg.
    rest_frequency
        The line's rest frequency, if the file lacks it: 1420.405752MHz.
    noise
        A FITS map or cube of how the noise varies, or a level such as 1.5mJy/beam.
    primary_beam
        A FITS map or cube of the telescope's response, if the data are not yet divided by it.
    region
        Where to search, as inclusive ranges of x, y, z, ra, dec, l, b, v (km/s) or f (MHz).
        `v=:-300,v=300:` leaves out the Milky Way.
    discard
        The wavelet level to search; by default the coarsest that loses nothing.
    layers
        How many quality layers of a JPEG2000 file to search; all by default.
    negative
        Also list absorption, with negative fluxes.
    at
        A table of positions. Each gets a row: a measurement, or an upper limit.
    reliability
        The expected share of real rows. Lower gives a longer list in the same order.
    model
        A folder made by `radiosift train finder`.
    threads
        All available cores by default.
    products
        A list: catalogue,mask,moments,report by default. Others are
        votable, fits, csv, regions, mask-2d, noise, noise-cube, cubelets, spectra, pv and sofia.
    overwrite
        Replace earlier results in the folder.
    """
    from radiosift import pipeline
    from radiosift.products.folder import DEFAULT_PRODUCTS, check_folder, parse_products

    started = time.perf_counter()
    folder = output or default_folder(input)
    wanted = parse_products(products or DEFAULT_PRODUCTS)
    check_folder(folder, overwrite, input)
    with progress_bars() as progress:
        result = pipeline.find(
            input,
            beam=beam,
            rest_frequency=rest_frequency,
            noise=noise,
            primary_beam=primary_beam,
            region=region,
            discard=discard,
            layers=layers,
            negative=negative,
            at=at,
            reliability=reliability,
            model=model,
            threads=threads,
            progress=progress,
        )
    result.write(folder, products=wanted, overwrite=overwrite)
    summarise(result, folder, time.perf_counter() - started)


def default_folder(input: Path, ending: str = "sources") -> Path:
    stem = re.sub(
        r"(\.(fits?|fts|gz|fz|jp[2xh]|j2[ck]|im|image|mir|miriad|h5|hdf5|sdf))+$",
        "",
        input.name,
        flags=re.IGNORECASE,
    )
    return Path(f"{stem}_{ending}")


def summarise(result: "Result", folder: Path, seconds: float) -> None:
    catalogue, count = result.catalogue, len(result.catalogue)
    false = f"; about {result.run['expected_false']:.1f} expected to be false" if count else ""
    say(f"{count} source{'s' * (count != 1)} in {result.cube.name} ({seconds:.1f} s){false}.")
    if count:
        spectral = "frequency" if result.cube.spectral.redshift is None else "velocity"
        styles = {"probability": ".3f", "snr": ".1f", spectral: ".0f", "w20": ".0f"}
        styles["sum" if "sum" in catalogue.colnames else "flux"] = ".3g"
        shown = catalogue[:_ROWS_SHOWN]["id", "name", *styles]
        for name, style in styles.items():
            shown[name].info.format = style
        for line in shown.pformat(max_width=-1, max_lines=-1):
            say(f"  {line}")
        if count > _ROWS_SHOWN:
            say(f"  and {count - _ROWS_SHOWN} more")
    spent = ", ".join(f"{kind} {each:.1f} s" for kind, each in result.run["thread_seconds"].items())
    say(f"The bottleneck was {result.run['bottleneck']} ({spent}, over all threads).")
    for note in result.run["notes"]:
        say(f"Note: {note}")
    say(f"Results are in {folder}")
