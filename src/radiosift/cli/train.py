"""`radiosift train`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from radiosift.cli.display import progress_bars, say

app = App(name="train", help="Train a model. Needs the `train` extra.")


@app.command
def finder(
    out: Path,
    /,
    *inputs: Path,
    labels: list[Path] | None = None,
    mode: Literal["line", "continuum"] | None = None,
    architecture: Literal["radiosift", "gfinder"] = "radiosift",
    start: str | None = None,
    discard: int | None = None,
    cubes: int | None = None,
    steps: int | None = None,
    templates: Path | None = None,
    population: Path | None = None,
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
    labels
        A table of positions or verdicts, once or once for each input; embedded labels by default.
    mode
        A finder for cubes or for images; by default the kind of the inputs, or else `line`.
    architecture
        `gfinder` is gfinder's patch classifier, as a baseline.
    start
        `scratch`, `default` or a model's folder. Labelled inputs fine-tune the default.
    discard
        The wavelet level of a gfinder baseline.
    cubes
        How many mocks to learn from: 900 cubes (8 MB each) or 1200 images; 30 or 100 to fine-tune.
    steps
        The most batches: 14000, or 600 to fine-tune and 1500 for gfinder.
    templates
        A folder of real galaxies to mix with the mocks' discs.
    population
        Real sources for some mocks: for cubes an SKA Challenge 2 catalogue, and for images a folder
        with mirabest.npz.
    threads
        All available cores by default.
    """
    from radiosift.training.recipe import Recipe, train_finder

    recipe = Recipe(
        inputs=inputs,
        labels=tuple(labels or ()),
        mode=mode,
        architecture=architecture,
        start=start,
        discard=discard,
        cubes=cubes,
        steps=steps,
        templates=templates,
        population=population,
    )
    with progress_bars() as progress:
        training = train_finder(out, recipe, threads, progress).training
    say(f"Kept step {training['best_step']}, with validation loss {training['validation_loss']}.")
    if "test_accuracy" in training:
        say(f"Balanced accuracy on the held-out tenth: {training['test_accuracy']:.1%}.")
    say(f"The model and its loss plot are in {out}")


@app.command
def classifier(
    out: Path,
    /,
    *inputs: Path,
    labels: Path | None = None,
    where: list[str] | None = None,
    band: list[Path] | None = None,
    number: list[str] | None = None,
    network: str | None = None,
    start: str = "scratch",
    method: Literal["supervised", "fixmatch", "siamese"] = "supervised",
    augment: str = "flips,rotations,shifts,zoom,brightness,contrast,balance",
    dropout: float = 0.2,
    batch_norm: Annotated[bool, Parameter(negative="--no-batch-norm")] = True,
    members: int = 1,
    steps: int = 1000,
    seed: int = 0,
    credit: list[str] | None = None,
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
    labels
        A table of `class` and `file` or `id`, or the verdicts of `radiosift review`.
    where
        A condition on a column, such as `split=train`. By default, a marked test set is left out.
    band
        The same sources, in the same order, in another survey. Each gets a branch of its own.
    number
        A column to learn from too, such as redshift.
    network
        residual (the default), polar, conv4, conv8, alexnet, vgg, densenet, inception-resnet,
        capsule, attention, equivariant or timm:NAME, or a list for the members to take in turn; or
        forest or svm, on features.
    start
        `scratch`, `default`, a model's folder, `autoencoder`, or `imagenet`, which downloads.
    method
        `fixmatch` also learns from the inputs that have no class; `siamese` compares pairs.
    augment
        Any of the default's words and `gan`, or `none`.
    dropout
        The share of the last layer's inputs to drop.
    batch_norm
        Batch normalisation.
    members
        How many networks vote.
    steps
        Batches of 48 for each member.
    seed
        For the weights, the batches and the held-out sources.
    credit
        A line for the model's card on whose data these are, and their terms.
    threads
        All available cores by default.
    """
    import numpy as np

    from radiosift.evaluate.classes import ClassScores
    from radiosift.training.class_recipe import ClassRecipe
    from radiosift.training.classifier import train_classifier

    recipe = ClassRecipe(
        inputs=inputs,
        labels=labels,
        where=tuple(where or ()),
        band=tuple(band or ()),
        number=tuple(number or ()),
        network=network,
        start=start,
        method=method,
        augment=augment,
        dropout=dropout,
        batch_norm=batch_norm,
        members=members,
        steps=steps,
        seed=seed,
        credit=tuple(credit or ()),
    )
    with progress_bars() as progress:
        training = train_classifier(out, recipe, threads, progress).training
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
