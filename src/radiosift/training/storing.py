"""What every kind of model goes through: a work folder, the loop, the export and the card."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radiosift.core.threads import thread_count
from radiosift.errors import InputError, missing_extra
from radiosift.execution.workers import Progress
from radiosift.models.card import CARD, GRAPH, WEIGHTS, ModelCard, graph_hash

if TYPE_CHECKING:
    from radiosift.training.loop import Job

_WORK, _RECIPE = "unfinished", "recipe.json"
_WRITTEN = (_WORK, GRAPH, WEIGHTS, "loss.png", "familiar.json")


def start_torch(threads: int | None, seed: int = 0) -> int:
    """Call before importing anything that needs PyTorch. Returns the number of threads."""
    # Spinning threads make training ten times slower whenever another program wants a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        import torch

        import radiosift.training.export  # noqa: F401 - so that a missing package fails now
    except ImportError as error:
        raise missing_extra("Training", str(error.name), "train") from None
    threads = thread_count(threads)
    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    return threads


def check_new(folder: Path) -> None:
    if (folder / CARD).exists():
        raise InputError(f"{folder} already holds a model, and models never change. Name another.")
    # Training clears its work folder and writes these, so they must be from a run that was stopped.
    found = [folder / name for name in _WRITTEN if (folder / name).exists()]
    if found and not (folder / _WORK / _RECIPE).exists():
        raise InputError(f"{found[0]} is not from a stopped training. Move it, or name another.")


def work_folder(folder: Path, recipe: Any) -> Path:
    """Where an unfinished model keeps its files. `recipe` is a dataclass of all its options."""
    check_new(folder)
    work = folder / _WORK
    note, wanted = work / _RECIPE, json.dumps(asdict(recipe), default=str)
    begun = any(work.glob("examples/*.npz")) or any(work.glob("*.safetensors"))
    if begun and note.read_text(encoding="utf-8") != wanted:
        raise InputError(f"{work} was begun with other options. Use those, or delete it.")
    work.mkdir(parents=True, exist_ok=True)
    note.write_text(wanted, encoding="utf-8")
    return work


def train_and_store(
    folder: Path, job: "Job", steps: int, describe: Callable[[], dict[str, Any]], report: Progress
) -> ModelCard:
    """Fit or resume a job in the `work_folder`, and store it.

    `describe` is called after training, and gives the card's fields other than its name, hash and
    calibration. Its `training` holds at least `command` and `data`.
    """
    import torch

    from radiosift.training.export import export, plot_losses
    from radiosift.training.loop import fit, kept_check

    job.network.to("cuda" if torch.cuda.is_available() else "cpu")
    checkpoint = folder / _WORK / "checkpoint.safetensors"
    history = fit(job, steps, checkpoint, lambda step: report("train", step, steps))
    export(job.network, job.inputs, folder)
    best_step, _, best_loss = kept_check(job, history)
    plot_losses(history, best_step, folder)
    with torch.no_grad():
        fields = describe()
        fields["calibration"] = job.calibrate()
        fields["training"] |= {
            "best_step": best_step,
            "validation_loss": round(best_loss, 4),
            **job.test(),
            "torch": torch.__version__,
        }
    return finish(folder, **fields)


def finish(folder: Path, **fields: Any) -> ModelCard:
    """Write the card of the graph in `folder`, which makes it a model, and clear up."""
    card = ModelCard(name=folder.resolve().name, sha256=graph_hash(folder), **fields)
    card.write(folder)
    shutil.rmtree(folder / _WORK)
    return card
