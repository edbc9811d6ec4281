"""`radiosift simulate` and `radiosift demo`."""

import time
from pathlib import Path
from typing import Literal

from radiosift.cli.display import progress_bars, say
from radiosift.cli.find import summarise
from radiosift.cli.options import Output


def simulate(
    out: Path,
    /,
    *,
    kind: Literal[
        "ska", "askap", "wsrt", "artefacts", "survey", "alma", "continuum", "deep", "varied"
    ] = "ska",
    size: int | None = None,
    channels: int | None = None,
    galaxies: int | None = None,
    seed: int = 0,
    templates: Path | None = None,
    population: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Write a mock cube or image, and its truth table as NAME_truth.ecsv.

    Parameters
    ----------
    out
        The FITS file to write.
    kind
        The telescope. `artefacts` adds continuum, stripes and flagged channels to `ska`;
        `survey` has every fault, close pairs and giant galaxies. `continuum`, `deep` (a crowded
        field) and `varied` (a random telescope and sky) are images.
    size
        Pixels along each sky axis: 256 for cubes, 2048 for `continuum`, else 1024.
    channels
        Channels along the spectral axis: 256 for cubes and 1 for images.
    galaxies
        How many, in a cube; 0 gives pure noise. By default, 400 or 600 for every 512^3 voxels.
    seed
        The same seed gives the same pixels.
    templates
        A folder of real galaxies, for the kinds `wsrt` and `survey`; for images, a folder of
        FITS images of radio galaxies.
    population
        An SKA Challenge 2 catalogue from which to draw sizes, inclinations and widths.
    overwrite
        Replace existing files.
    """
    from radiosift.io.destination import check_free, check_ours, staged
    from radiosift.io.tables.writing import write_ecsv
    from radiosift.simulate.named import mock

    truth = out.with_name(f"{out.stem}_truth.ecsv")
    check_free([out, truth], overwrite, population, *(templates.glob("*") if templates else ()))
    check_ours(truth)
    made = mock(
        kind,
        size=size,
        channels=channels,
        galaxies=galaxies,
        seed=seed,
        templates=templates,
        population=population,
    )
    made.write(out, overwrite=overwrite)
    with staged(truth, overwrite) as partial:
        write_ecsv(made.truth, partial)
    say(f"Wrote {out} with {len(made.truth)} sources, and {truth}")


def demo(*, output: Output = None, overwrite: bool = False) -> None:
    """Simulate a small cube, search it, and score the catalogue against the truth.

    Parameters
    ----------
    output
        The folder for the cube and the results; radiosift_demo by default.
    overwrite
        Replace an earlier demo in the folder.
    """
    from radiosift.api.find import find
    from radiosift.evaluate.line_scoring import score_lines
    from radiosift.io.destination import check_ours
    from radiosift.io.tables.reading import read_table
    from radiosift.products.folder import check_folder

    folder = output or Path("radiosift_demo")
    check_folder(folder, overwrite)
    check_ours(folder / "cube_truth.ecsv", folder / "cube.fits")
    simulate(folder / "cube.fits", kind="askap", galaxies=60, overwrite=overwrite)
    started = time.perf_counter()
    with progress_bars() as progress:
        result = find(folder / "cube.fits", progress=progress)
    result.write(folder, overwrite=overwrite)
    summarise(result, folder, time.perf_counter() - started)
    say("")
    for line in score_lines(result.catalogue, read_table(folder / "cube_truth.ecsv")).headline():
        say(line)
