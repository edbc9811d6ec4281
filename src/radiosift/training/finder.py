"""Train the line finder from mock cubes, end to end."""

import json
import math
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from radiosift.errors import InputError
from radiosift.models.card import CARD, ModelCard, graph_hash
from radiosift.pipeline.workers import Progress, available_cores
from radiosift.training.examples import Examples
from radiosift.training.mock_examples import make_examples

_VALIDATION_SHARE = 0.04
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
    """Everything that decides a model's weights."""

    cubes: int
    steps: int
    templates: Path | None = None
    population: Path | None = None

    def command(self, name: str) -> str:
        """With the last part of each path only, since a card is published."""
        given = {key: getattr(value, "name", value) for key, value in asdict(self).items() if value}
        return " ".join(
            [f"radiosift train finder {name}", *(f"--{k} {v}" for k, v in given.items())]
        )


def train_finder(
    folder: Path, recipe: Recipe, threads: int | None = None, progress: Progress | None = None
) -> ModelCard:
    """Train into `folder`. After an interruption, the same call continues where it stopped."""
    try:
        import torch

        from radiosift.models.networks.finder import FinderNetwork
        from radiosift.training.calibration import calibrate
        from radiosift.training.export import export
        from radiosift.training.loop import fit
        from radiosift.training.objective import finder_loss
    except ImportError as error:
        raise InputError(
            f"Training needs {error.name}. Install radiosift's `train` extra."
        ) from None

    work = _work_folder(folder, recipe)
    threads, report = threads or available_cores(), progress or (lambda *_: None)
    paths = []
    for path in make_examples(
        work / "examples", recipe.cubes, recipe.templates, recipe.population, threads
    ):
        paths.append(path)
        report("simulate", len(paths), recipe.cubes)
    held = math.ceil(_VALIDATION_SHARE * len(paths))
    validation, training = Examples.load(paths[:held]), Examples.load(paths[held:])

    torch.set_num_threads(threads)
    torch.manual_seed(0)
    network = FinderNetwork().to("cuda" if torch.cuda.is_available() else "cpu")
    history = fit(
        network,
        finder_loss,
        training,
        validation,
        recipe.steps,
        work / "checkpoint.safetensors",
        lambda step, *_: report("train", step, recipe.steps),
    )
    export(network, folder)
    sources = ((recipe.templates, _TEMPLATE_TERMS), (recipe.population, _POPULATION_TERMS))
    card = ModelCard(
        name=folder.resolve().name,
        sha256=graph_hash(folder),
        calibration=calibrate(network, validation),
        valid_range=_VALID_RANGE,
        training={
            "command": recipe.command(folder.resolve().name),
            "data": [
                "Cubes from radiosift's simulator",
                *(terms for used, terms in sources if used),
            ],
            "examples": len(training),
            "validation_examples": len(validation),
            "validation_loss": round(min(loss for *_, loss in history), 4),
            "torch": torch.__version__,
        },
    )
    card.write(folder)
    shutil.rmtree(work)
    return card


def _work_folder(folder: Path, recipe: Recipe) -> Path:
    if recipe.cubes < 2 or recipe.steps < 1:
        raise InputError("Training needs --cubes of at least 2 and --steps of at least 1.")
    if (folder / CARD).exists():
        raise InputError(f"{folder} already holds a model, and models never change. Name another.")
    work = folder / "unfinished"
    note, wanted = work / "recipe.json", json.dumps(asdict(recipe), default=str)
    if any(work.glob("examples/*.npz")) and note.read_text(encoding="utf-8") != wanted:
        raise InputError(f"{work} was begun with other options. Use those, or delete it.")
    work.mkdir(parents=True, exist_ok=True)
    note.write_text(wanted, encoding="utf-8")
    return work
