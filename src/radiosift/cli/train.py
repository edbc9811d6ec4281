"""`radiosift train`."""

from pathlib import Path

from cyclopts import App

from radiosift.cli.display import progress_bars, say

app = App(name="train", help="Train a model. Needs the `train` extra.")


@app.command
def finder(
    out: Path,
    /,
    *,
    cubes: int = 1000,
    steps: int = 20000,
    templates: Path | None = None,
    population: Path | None = None,
    threads: int | None = None,
) -> None:
    """Train a line finder on mock cubes. Run the same command again to continue after a stop.

    Parameters
    ----------
    out
        The model's folder, for `radiosift find --model`.
    cubes
        How many mocks to learn from. Each takes about 8 MB of disk and memory while training.
    steps
        Batches of 512 candidates.
    templates
        A folder of real galaxies to mix with the disc models.
    population
        An SKA Challenge 2 catalogue, from which some mocks draw their galaxies.
    threads
        All available cores by default.
    """
    from radiosift.training.finder import Recipe, train_finder

    recipe = Recipe(cubes=cubes, steps=steps, templates=templates, population=population)
    with progress_bars() as progress:
        card = train_finder(out, recipe, threads, progress)
    say(f"Wrote model {card.name} to {out}; validation loss {card.training['validation_loss']}")
