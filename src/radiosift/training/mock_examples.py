"""Make examples from random mocks on every core, keeping each cube's on disk."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from astropy.table import Table
from threadpoolctl import threadpool_limits

from radiosift.simulate.galaxies import Template, read_templates
from radiosift.simulate.population import read_catalogue
from radiosift.training.examples import gather_examples
from radiosift.training.skies import random_mock


def make_examples(
    folder: Path, cubes: int, templates: Path | None, population: Path | None, workers: int
) -> Iterator[Path]:
    """Yield each cube's file in order. Those that already exist are not made again."""
    _ingredients(templates, population)
    folder.mkdir(parents=True, exist_ok=True)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    try:
        yield from pool.map(partial(_make, folder, templates, population), range(cubes))
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _ingredients(
    templates: Path | None, population: Path | None
) -> tuple[tuple[Template, ...], Table | None]:
    return (
        read_templates(templates, held_out=False) if templates else (),
        read_catalogue(population) if population else None,
    )


def _make(folder: Path, templates: Path | None, population: Path | None, number: int) -> Path:
    path = folder / f"{number:05}.npz"
    if not path.exists():
        with threadpool_limits(1):
            mock = random_mock(number, *_ingredients(templates, population))
            gather_examples(mock.cube(), mock.truth, np.random.default_rng(number)).save(path)
    return path
