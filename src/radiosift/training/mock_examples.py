"""Make examples from random mocks on every core, keeping each mock's on disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from radiosift.simulate.continuum import read_first, read_radio_galaxies, varied_image
from radiosift.simulate.galaxies import read_templates
from radiosift.simulate.population import read_catalogue
from radiosift.simulate.real_noise import RealNoise
from radiosift.training.continuum.examples import mock_examples
from radiosift.training.continuum.pairs import LinkingField
from radiosift.training.line.examples import Examples, gather_examples
from radiosift.training.line.skies import random_mock, search_grid
from radiosift.training.rows import ExampleRows

# Lower seeds are for benchmarks and validation.
_FIRST_IMAGE_SEED = 10_000
_IMAGE_SHAPE, _PAIR_SIDES = (700, 700), (140, 720)
# The few large templates would otherwise be lost among the many cut-outs.
_TEMPLATE_REPEATS = 20


@dataclass(frozen=True)
class CubeMocks:
    """`noise` names real cubes, and `version` is that of the layout of the examples."""

    templates: Path | None
    population: Path | None
    noise: tuple[Path, ...]
    version: int

    def read(self) -> tuple[Any, ...]:
        return (
            read_templates(self.templates, held_out=False) if self.templates else (),
            read_catalogue(self.population) if self.population else None,
            tuple(map(RealNoise.read, self.noise)),
        )

    def examples(self, number: int) -> Examples:
        mock = random_mock(number, *_ingredients(self))
        rng = np.random.default_rng([mock.seed, 5])
        return gather_examples(search_grid(mock), mock.truth, rng, self.version)


@dataclass(frozen=True)
class ImageMocks:
    templates: Path | None
    population: Path | None

    def read(self) -> tuple[Any, ...]:
        large = read_radio_galaxies(self.templates, held_out=False) if self.templates else ()
        small = read_first(self.population, held_out=False) if self.population else ()
        return (*large * _TEMPLATE_REPEATS, *small)

    def examples(self, number: int) -> ExampleRows:
        return mock_examples(
            varied_image(_FIRST_IMAGE_SEED + number, _IMAGE_SHAPE, _ingredients(self))
        )


@dataclass(frozen=True)
class PairMocks(ImageMocks):
    """Fields from cut-outs upward, since the odds of a chance pair are less certain in those."""

    def examples(self, number: int) -> LinkingField:
        rng = np.random.default_rng(number)
        side = int(np.exp(rng.uniform(*np.log(_PAIR_SIDES))))
        mock = varied_image(_FIRST_IMAGE_SEED + number, (side, side), _ingredients(self))
        return LinkingField.of(mock)


def make_examples(
    folder: Path, mocks: CubeMocks | ImageMocks, count: int, workers: int
) -> Iterator[Path]:
    """Yield each mock's file in order. Those that already exist are not made again."""
    _ingredients(mocks)
    folder.mkdir(parents=True, exist_ok=True)
    make = partial(_make, folder, mocks)
    if workers == 1:
        yield from map(make, range(count))
        return
    # The standard library's processes would run the caller's script again.
    pool = ProcessPoolExecutor(min(workers, count))
    try:
        yield from pool.map(make, range(count))
    finally:
        pool.shutdown(kill_workers=True)


@cache
def _ingredients(mocks: CubeMocks | ImageMocks) -> tuple[Any, ...]:
    return mocks.read()


def _make(folder: Path, mocks: CubeMocks | ImageMocks, number: int) -> Path:
    path = folder / f"{number:05}.npz"
    if not path.exists():
        with threadpool_limits(1):
            mocks.examples(number).save(path)
    return path
