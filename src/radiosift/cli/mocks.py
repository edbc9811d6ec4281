"""`radiosift simulate` and `radiosift demo`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Literal

from radiosift.cli.display import progress_bars, say
from radiosift.cli.find import Output, summarise
from radiosift.cli.score import show_score


def simulate(
    out: Path,
    /,
    *,
    kind: Literal["ska", "askap", "wsrt", "artefacts", "survey"] = "ska",
    size: int = 256,
    channels: int = 256,
    galaxies: int | None = None,
    seed: int = 0,
    templates: Path | None = None,
    population: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Write a mock cube, and its truth table as NAME_truth.ecsv.

    Parameters
    ----------
    out
        The FITS file to write.
    kind
        The telescope. `artefacts` adds continuum, stripes and flagged channels to `ska`;
        `survey` has every fault, close pairs and giant galaxies.
    size
        Pixels along each sky axis.
    channels
        Channels along the spectral axis.
    galaxies
        How many; 0 gives pure noise. By default, 400 or 600 for every 512^3 voxels.
    seed
        The same seed gives the same cube.
    templates
        A folder of real galaxies, for the kinds `wsrt` and `survey`.
    population
        An SKA Challenge 2 catalogue from which to draw sizes, inclinations and widths.
    overwrite
        Replace existing files.
    """
    from radiosift.io.destination import check_free
    from radiosift.simulate import preset
    from radiosift.simulate.galaxies import read_templates
    from radiosift.simulate.population import read_catalogue

    truth = out.with_name(f"{out.stem}_truth.ecsv")
    check_free([out, truth], overwrite)
    real = read_templates(templates) if templates else ()
    mock = preset(kind, (channels, size, size), seed=seed, galaxies=galaxies, templates=real)
    if population:
        mock = replace(
            mock, population=replace(mock.population, catalogue=read_catalogue(population))
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    mock.write(out)
    mock.truth.write(truth, overwrite=True)
    say(f"Wrote {out} with {len(mock.truth)} galaxies, and {truth}")


def demo(*, output: Output = None, overwrite: bool = False) -> None:
    """Simulate a small cube, search it, and score the catalogue against the truth.

    Parameters
    ----------
    output
        The folder for the cube and the results; radiosift_demo by default.
    overwrite
        Replace an earlier demo in the folder.
    """
    from radiosift.evaluate.scoring import read_truth, score
    from radiosift.pipeline import find
    from radiosift.products.folder import check_folder

    folder = output or Path("radiosift_demo")
    check_folder(folder, overwrite)
    simulate(folder / "cube.fits", kind="askap", galaxies=60, overwrite=overwrite)
    started = time.perf_counter()
    with progress_bars() as progress:
        result = find(folder / "cube.fits", progress=progress)
    result.write(folder, overwrite=overwrite)
    summarise(result, folder, time.perf_counter() - started)
    say("")
    show_score(score(result.catalogue, read_truth(folder / "cube_truth.ecsv")), errors=False)
