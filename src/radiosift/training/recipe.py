"""From a recipe to a stored model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radiosift.errors import InputError
from radiosift.evaluate.labels import Labelled, open_all_labelled
from radiosift.execution.request import CONTINUUM, LINE, usual_mode
from radiosift.execution.workers import Progress
from radiosift.models.card import (
    DEFAULT_FINDER,
    DEFAULT_IMAGE_FINDER,
    FINDER,
    GFINDER,
    IMAGE_FINDER,
    PREPROCESSING,
    ModelCard,
    locate,
)
from radiosift.morphology.cutouts import PathLike, as_paths
from radiosift.training.mock_examples import CubeMocks, ImageMocks, make_examples
from radiosift.training.options import SCRATCH, FinderOptions
from radiosift.training.splitting import split_labels
from radiosift.training.storing import check_new, start_torch, train_and_store, work_folder

if TYPE_CHECKING:
    from radiosift.training.loop import Job

_VALID_RANGE = {"beam_pix": [1.4, 4.8], "channel_kms": [0.05, 200.0]}
_POPULATION_TERMS = (
    "Sizes, inclinations and widths from a catalogue in the format of SKA Science Data Challenge 2 "
    "(SKAO; Hartley et al. 2023)"
)
FIRST_TERMS = (
    "Unclipped FIRST cut-outs (Becker, White & Helfand 1995) from MiraBest (Porter & Scaife 2023), "
    "outside every test split. FIRST images are for scholarly, educational and private "
    "non-commercial use"
)


@dataclass(frozen=True, kw_only=True)
class FinderRecipe(FinderOptions):
    """Everything that decides a model's weights."""

    inputs: tuple[Path, ...] = ()

    @property
    def for_images(self) -> bool:
        return self.mode == CONTINUUM

    @property
    def starting_model(self) -> Path | None:
        """Labelled cubes fine-tune the default model, and mocks alone start afresh."""
        if self.start == SCRATCH or self.architecture == GFINDER or not (self.start or self.inputs):
            return None
        return locate(self.start, DEFAULT_IMAGE_FINDER if self.for_images else DEFAULT_FINDER)

    @property
    def preprocessing_version(self) -> int:
        """Labels fine-tune a model on its own inputs. Mocks alone teach it the newest."""
        if self.starting_model and self.inputs:
            return ModelCard.read(self.starting_model).preprocessing_version
        return PREPROCESSING[IMAGE_FINDER if self.for_images else self.architecture]

    @property
    def valid_range(self) -> dict[str, list[float]]:
        start = self.starting_model
        return ModelCard.read(start).valid_range if start and self.inputs else _VALID_RANGE

    @property
    def mock_count(self) -> int:
        few, many = (100, 1200) if self.for_images else (30, 900)
        return self.cubes if self.cubes is not None else few if self.starting_model else many

    @property
    def step_count(self) -> int:
        usual = 1500 if self.architecture == GFINDER else 600 if self.starting_model else 14000
        return usual if self.steps is None else self.steps

    def data(self) -> list[str]:
        mocks, population = (
            ("Images", FIRST_TERMS) if self.for_images else ("Cubes", _POPULATION_TERMS)
        )
        used = [f"{mocks} from radiosift's simulator"] * (self.architecture == FINDER)
        used += [f"Real galaxies from {self.templates.absolute().name}"] if self.templates else []
        used += [population] * bool(self.population)
        used += [f"Noise from {path.absolute().name}" for path in self.noise_from]
        inherited = (
            ModelCard.read(self.starting_model).training["data"] if self.starting_model else []
        )
        names = (path.absolute().name for path in self.inputs)
        return list(dict.fromkeys([*inherited, *used, *names, *self.credit]))

    def check(self) -> None:
        if self.mode not in (None, LINE, CONTINUUM) or self.architecture not in (FINDER, GFINDER):
            raise InputError(
                f"--mode is {LINE} or {CONTINUUM}, and --architecture {FINDER} or {GFINDER}."
            )
        if self.mock_count < 2 or self.step_count < 1:
            raise InputError("Training needs --cubes of at least 2 and --steps of at least 1.")
        if self.batch < 2:
            raise InputError("Training needs a --batch of at least 2.")
        for_line_finder = self.noise_from or self.batch != FinderOptions.batch
        if for_line_finder and (self.for_images or self.architecture == GFINDER):
            raise InputError("--batch and --noise-from are for radiosift's own line finder.")
        if self.architecture == GFINDER and (not self.inputs or self.start):
            raise InputError(
                "The gfinder baseline trains from scratch on labelled cubes. Name some."
            )
        if self.architecture == GFINDER and (self.cubes or self.templates or self.population):
            raise InputError("The gfinder baseline uses no mocks. Leave out the options for them.")
        if self.architecture != GFINDER and self.discard is not None:
            raise InputError("One model serves every level. --discard is for the gfinder baseline.")
        if self.architecture == GFINDER and self.for_images:
            raise InputError("The gfinder baseline is for line cubes, not images.")
        if self.starting_model:
            found = ModelCard.read(self.starting_model).architecture
            if found == GFINDER:
                raise InputError(f"{self.start} is a gfinder baseline, which cannot be fine-tuned.")
            if found != (IMAGE_FINDER if self.for_images else FINDER):
                raise InputError(f"{self.start} is not a {self.mode or LINE} finder. Check --mode.")


def train_finder(
    out: PathLike,
    inputs: PathLike | Sequence[PathLike] = (),
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> ModelCard:
    """Train a source finder. After an interruption, the same call continues where it stopped.

    Parameters
    ----------
    out : path
        The new model's folder, for `find(model=...)`.
    inputs : path or paths, optional
        Your labelled cubes or images, or results folders that you have reviewed. Without any, the
        model learns from mocks alone.
    threads, progress : optional
        As for `find`.
    **options
        Those of `radiosift train finder`, such as `labels` and `steps`.
    """
    folder, recipe = Path(out), FinderRecipe(inputs=tuple(as_paths(inputs)), **options)
    check_new(folder)
    cubes = open_all_labelled(recipe.inputs, recipe.labels)
    modes = {usual_mode(each.cube) for each in cubes}
    if recipe.mode is None and len(modes) > 1:
        raise InputError("The inputs mix line cubes and images. Train a finder for each kind.")
    if recipe.mode is None and CONTINUUM in modes:
        recipe = replace(recipe, mode="continuum")
    recipe.check()
    threads, report = start_torch(threads), progress or (lambda *_: None)
    job = _prepare(folder, recipe, cubes, threads, report)
    baseline = recipe.architecture == GFINDER
    fields = {
        "architecture": IMAGE_FINDER if recipe.for_images else recipe.architecture,
        "discard": recipe.discard or 0 if baseline else None,
        "valid_range": {} if baseline or recipe.for_images else recipe.valid_range,
        "preprocessing_version": recipe.preprocessing_version,
        "training": {"command": recipe.command(folder.resolve().name), "data": recipe.data()},
    }
    return train_and_store(folder, job, recipe.step_count, lambda: fields, report)


def _prepare(
    folder: Path, recipe: FinderRecipe, cubes: list[Labelled], threads: int, report: Progress
) -> "Job":
    from radiosift.training.continuum.job import image_finder_job
    from radiosift.training.gfinder import gfinder_job
    from radiosift.training.line.job import finder_job

    if cubes and recipe.architecture == FINDER and not recipe.for_images:
        # Too few labels should be known before any mock is made.
        split_labels(cubes)
    work = work_folder(folder, recipe)
    if recipe.architecture == GFINDER:
        return gfinder_job(cubes, recipe.discard or 0)
    version, sources = recipe.preprocessing_version, (recipe.templates, recipe.population)
    mocks = (
        ImageMocks(*sources)
        if recipe.for_images
        else CubeMocks(*sources, recipe.noise_from, version)
    )
    paths = []
    for path in make_examples(work / "examples", mocks, recipe.mock_count, threads):
        paths.append(path)
        report("simulate", len(paths), recipe.mock_count)
    if recipe.for_images:
        return image_finder_job(paths, cubes, recipe.starting_model)
    return finder_job(paths, cubes, recipe.starting_model, version, recipe.batch)
