"""A mock cube or image of a named kind."""

import os
from dataclasses import replace
from pathlib import Path

from radiosift.errors import InputError
from radiosift.simulate.continuum import IMAGE_PRESETS, MockImage, image_preset, read_radio_galaxies
from radiosift.simulate.galaxies import read_templates
from radiosift.simulate.mock import Mock
from radiosift.simulate.population import read_catalogue
from radiosift.simulate.presets import PRESETS, preset

_CUBE_SIDE = 256


def mock(
    kind: str = "ska",
    *,
    size: int | None = None,
    channels: int | None = None,
    galaxies: int | None = None,
    seed: int = 0,
    templates: str | os.PathLike[str] | None = None,
    population: str | os.PathLike[str] | None = None,
) -> Mock | MockImage:
    """A mock cube or image, as `radiosift simulate` makes it.

    Parameters
    ----------
    kind : str
        "ska", "askap", "wsrt", "artefacts", "survey" or "alma" for a cube; "continuum", "deep" or
        "varied" for an image.
    size : int, optional
        Pixels along each sky axis: 256 for cubes, 2048 for "continuum", else 1024.
    channels : int, optional
        256 for cubes and 1 for images.
    galaxies : int, optional
        How many, in a cube; 0 gives pure noise. By default, 400 or 600 for every 512^3 voxels.
    seed : int
        The same seed gives the same pixels.
    templates : path, optional
        A folder of real galaxies, for "wsrt", "survey" and images.
    population : path, optional
        An SKA Challenge 2 catalogue from which a cube draws sizes, inclinations and widths.

    Returns
    -------
    Mock or MockImage
        Either has a `truth` table. Its pixels are made by `cube()`, `hdu()` or `write(path)`.
    """
    if kind in IMAGE_PRESETS:
        if galaxies is not None or population is not None:
            raise InputError(f"--galaxies and --population are for cubes, and {kind} is an image.")
        return image_preset(
            kind,
            None if size is None else (size, size),
            seed=seed,
            channels=1 if channels is None else channels,
            templates=read_radio_galaxies(Path(templates)) if templates else (),
        )
    if kind not in PRESETS:
        known = ", ".join([*PRESETS, *IMAGE_PRESETS])
        raise InputError(f"There is no kind of mock called {kind!r}. Use {known}.")
    depth, side = (_CUBE_SIDE if each is None else each for each in (channels, size))
    cube = preset(kind, (depth, side, side), seed=seed, galaxies=galaxies)
    if templates and not cube.population.template_fraction:
        raise InputError(f"{kind} has only model galaxies. Use --templates with wsrt or survey.")
    galaxies_from = replace(
        cube.population,
        templates=read_templates(Path(templates)) if templates else (),
        catalogue=read_catalogue(Path(population)) if population else None,
    )
    return replace(cube, population=galaxies_from)
