"""`radiosift simulate` and `radiosift demo`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from radiosift.cli.display import progress_bars, say
from radiosift.cli.find import Output, summarise
from radiosift.cli.score import show_score
from radiosift.errors import InputError

if TYPE_CHECKING:
    from radiosift.simulate import Mock


def simulate(
    out: Path,
    /,
    *,
    kind: Literal[
        "ska", "askap", "wsrt", "artefacts", "survey", "continuum", "deep", "varied"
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
    from radiosift.io.destination import check_free
    from radiosift.simulate import continuum

    truth = out.with_name(f"{out.stem}_truth.ecsv")
    check_free([out, truth], overwrite)
    mock: Mock | continuum.MockImage
    if kind not in continuum.IMAGE_PRESETS:
        depth, side = (256 if each is None else each for each in (channels, size))
        mock = _mock_cube(kind, (depth, side, side), galaxies, seed, templates, population)
    elif galaxies is not None or population is not None:
        raise InputError(f"--galaxies and --population are for cubes. Leave them out for `{kind}`.")
    else:
        mock = continuum.image_preset(
            kind,
            None if size is None else (size, size),
            seed=seed,
            channels=1 if channels is None else channels,
            templates=continuum.read_radio_galaxies(templates) if templates else (),
        )
    mock.write(out)
    mock.truth.write(truth, overwrite=True)
    noun = "sources" if kind in continuum.IMAGE_PRESETS else "galaxies"
    say(f"Wrote {out} with {len(mock.truth)} {noun}, and {truth}")


def _mock_cube(
    kind: str,
    shape: tuple[int, int, int],
    galaxies: int | None,
    seed: int,
    templates: Path | None,
    population: Path | None,
) -> "Mock":
    from radiosift.simulate import preset
    from radiosift.simulate.galaxies import read_templates
    from radiosift.simulate.population import read_catalogue

    real = read_templates(templates) if templates else ()
    mock = preset(kind, shape, seed=seed, galaxies=galaxies, templates=real)
    if not population:
        return mock
    return replace(mock, population=replace(mock.population, catalogue=read_catalogue(population)))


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
