"""From a recipe to a stored model."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from radiosift.errors import InputError
from radiosift.evaluate.labels import open_all_labelled
from radiosift.models.card import FINDER, GFINDER, ModelCard, locate
from radiosift.pipeline.workers import Progress
from radiosift.training.mock_examples import make_examples
from radiosift.training.storing import start_torch, train_and_store, work_folder

if TYPE_CHECKING:
    from radiosift.training.loop import Job

FROM_SCRATCH = "scratch"

_VALID_RANGE = {"beam_pix": [1.4, 3.8], "channel_kms": [0.3, 45.0]}
_TEMPLATE_TERMS = (
    "Blanked THINGS galaxies (Walter et al. 2008) from the SKA Science Data Challenge 2 simulator, "
    "github.com/PhilippaHartley/SKAO-SDC2, BSD-3-Clause; every third is held out"
)
_POPULATION_TERMS = (
    "Sizes, inclinations and widths from a catalogue in the format of SKA Science Data Challenge 2 "
    "(SKAO; Hartley et al. 2023)"
)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Everything that decides a model's weights, named as the options of `train finder` are."""

    inputs: tuple[Path, ...] = ()
    labels: tuple[Path, ...] = ()
    architecture: str = FINDER
    start: str | None = None
    discard: int | None = None
    cubes: int | None = None
    steps: int | None = None
    templates: Path | None = None
    population: Path | None = None

    @property
    def starting_model(self) -> Path | None:
        """Labelled cubes fine-tune the default model, and mocks alone start afresh."""
        if (
            self.start == FROM_SCRATCH
            or self.architecture == GFINDER
            or not (self.start or self.inputs)
        ):
            return None
        return locate(self.start)

    @property
    def mock_count(self) -> int:
        return self.cubes if self.cubes is not None else 30 if self.starting_model else 900

    @property
    def step_count(self) -> int:
        short = self.starting_model or self.architecture == GFINDER
        return self.steps if self.steps is not None else 1500 if short else 14000

    def command(self, name: str) -> str:
        """With the last part of each path only, since a card is published."""
        words = ["radiosift train finder", name, *(path.name for path in self.inputs)]
        words += (f"--labels {path.name}" for path in self.labels)
        for key, value in list(vars(self).items())[2:]:
            if value not in (None, FINDER):
                words.append(f"--{key} {Path(str(value)).name}")
        return " ".join(words)

    def data(self) -> list[str]:
        sources = [
            (self.architecture == FINDER, "Cubes from radiosift's simulator"),
            (self.templates, _TEMPLATE_TERMS),
            (self.population, _POPULATION_TERMS),
            *((True, path.name) for path in self.inputs),
        ]
        inherited = (
            ModelCard.read(self.starting_model).training["data"] if self.starting_model else []
        )
        return list(dict.fromkeys([*inherited, *(text for used, text in sources if used)]))

    def check(self) -> None:
        if self.mock_count < 2 or self.step_count < 1:
            raise InputError("Training needs --cubes of at least 2 and --steps of at least 1.")
        if self.architecture == GFINDER and (not self.inputs or self.start):
            raise InputError(
                "The gfinder baseline trains from scratch on labelled cubes. Name some."
            )
        if self.architecture != GFINDER and self.discard is not None:
            raise InputError("One model serves every level. --discard is for the gfinder baseline.")
        if self.starting_model and ModelCard.read(self.starting_model).architecture != FINDER:
            raise InputError(f"{self.start} is a gfinder baseline, which cannot be fine-tuned.")


def train_finder(
    folder: Path, recipe: Recipe, threads: int | None = None, progress: Progress | None = None
) -> ModelCard:
    """Train into `folder`. After an interruption, the same call continues where it stopped."""
    recipe.check()
    threads, report = start_torch(threads), progress or (lambda *_: None)
    job = _prepare(folder, recipe, threads, report)
    baseline = recipe.architecture == GFINDER
    fields = {
        "architecture": recipe.architecture,
        "discard": recipe.discard or 0 if baseline else None,
        "valid_range": {} if baseline else _VALID_RANGE,
        "training": {"command": recipe.command(folder.resolve().name), "data": recipe.data()},
    }
    return train_and_store(folder, job, recipe.step_count, lambda: fields, report)


def _prepare(folder: Path, recipe: Recipe, threads: int, report: Progress) -> "Job":
    from radiosift.training.finder import finder_job
    from radiosift.training.gfinder import gfinder_job

    cubes = open_all_labelled(list(recipe.inputs), list(recipe.labels))
    work = work_folder(folder, recipe)
    if recipe.architecture == GFINDER:
        return gfinder_job(cubes, recipe.discard or 0)
    paths = []
    for path in make_examples(
        work / "examples", recipe.mock_count, recipe.templates, recipe.population, threads
    ):
        paths.append(path)
        report("simulate", len(paths), recipe.mock_count)
    return finder_job(paths, cubes, recipe.starting_model)
