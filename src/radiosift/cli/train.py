"""`radiosift train`."""

from pathlib import Path
from typing import Literal

from cyclopts import App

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
        Your labelled cubes. Without any, the model learns from mocks alone.
    labels
        A table of galaxy positions, once or once for each cube; the embedded labels by default.
    mode
        A finder for cubes or for images; by default the kind of the inputs, or else `line`.
    architecture
        `gfinder` is gfinder's patch classifier, as a baseline.
    start
        `scratch`, `default` or a model's folder. Labelled cubes fine-tune the default.
    discard
        The wavelet level of a gfinder baseline.
    cubes
        How many mocks to learn from, at 8 MB of disk and memory each: 900, or 30 to fine-tune.
    steps
        The most batches: 14000, or 1500 to fine-tune or for gfinder.
    templates
        A folder of real galaxies to mix with the mocks' discs.
    population
        An SKA Challenge 2 catalogue, from which some mocks draw their galaxies.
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
