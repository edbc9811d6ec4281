"""`radiosift train`."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from radiosift.cli.display import progress_bars, say
from radiosift.training.options import ClassifierOptions, FinderOptions

app = App(name="train", help="Train a model. Needs the `train` extra.")

_SPREAD = Parameter(
    name="*",
    negative=None,
    negative_iterable=(),
    negative_none=(),
    show_default=lambda value: None if value in (None, ()) else str(value),
)
_USUAL_FINDER, _USUAL_CLASSIFIER = FinderOptions(), ClassifierOptions()


@app.command
def finder(
    out: Path,
    /,
    *inputs: Path,
    options: Annotated[FinderOptions, _SPREAD] = _USUAL_FINDER,
    threads: int | None = None,
) -> None:
    """Train a source finder. Run the same command again to continue after a stop.

    Parameters
    ----------
    out
        The new model's folder, for `radiosift find --model`.
    inputs
        Your labelled cubes or images, or results folders that you have reviewed. Without any, the
        model learns from mocks alone.
    threads
        All available cores by default.
    """
    from radiosift.training.recipe import train_finder

    with progress_bars() as progress:
        card = train_finder(out, inputs, threads=threads, progress=progress, **vars(options))
    training = card.training
    say(f"Kept step {training['best_step']}, with validation loss {training['validation_loss']}.")
    if "test_accuracy" in training:
        say(f"Balanced accuracy on the held-out tenth: {training['test_accuracy']:.1%}.")
    say(f"The model and its loss plot are in {out}")


@app.command
def classifier(
    out: Path,
    /,
    *inputs: Path,
    options: Annotated[ClassifierOptions, _SPREAD] = _USUAL_CLASSIFIER,
    threads: int | None = None,
) -> None:
    """Train a classifier on your own classes. Run the same command again to continue after a stop.

    Parameters
    ----------
    out
        The new model's folder, for `radiosift classify --model`.
    inputs
        A folder with a subfolder for each class, an .npz file with `images` and `labels`, a table
        of `file` and `class`, or anything that `classify` takes.
    threads
        All available cores by default.
    """
    import numpy as np

    from radiosift.evaluate.classes import ClassScores
    from radiosift.training.classifier.train import train_classifier

    with progress_bars() as progress:
        card = train_classifier(out, inputs, threads=threads, progress=progress, **vars(options))
    training = card.training
    counts = ", ".join(f"{count} {name}" for name, count in training["sources"].items())
    say(" with ".join([f"Sources: {counts}", *training["where"]]) + ".")
    if held := training["held_out"]:
        say("On those that were held out:")
        confusion, error = np.array(held["confusion"]), held["calibration_error"]
        for line in ClassScores(list(training["sources"]), confusion, error).lines():
            say(line)
    else:
        say("A class is too small to hold sources out, so the probabilities are not calibrated.")
    say(f"The model is in {out}")
