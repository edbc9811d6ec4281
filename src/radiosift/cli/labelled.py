"""`radiosift validate` and `radiosift study`."""

from pathlib import Path

from radiosift.cli.display import progress_bars, say
from radiosift.cli.find import Output, default_folder
from radiosift.errors import InputError


def validate(
    model: str, /, *inputs: Path, labels: list[Path] | None = None, threads: int | None = None
) -> None:
    """Search labelled cubes with a model: accuracy, completeness and reliability.

    Parameters
    ----------
    model
        A model's folder, or `default`.
    inputs
        Labelled cubes.
    labels
        A table of galaxy positions, once or once for each cube; the embedded labels by default.
    threads
        All available cores by default.
    """
    from radiosift.evaluate import labels as labelling
    from radiosift.models.card import ModelCard, locate
    from radiosift.pipeline import find

    if not inputs:
        raise InputError("Name a labelled cube after the model.")
    trained_on = ModelCard.read(locate(model)).training["data"]
    total = labelling.Validation()
    for each in labelling.open_all_labelled(list(inputs), labels):
        with progress_bars() as progress:
            result = find(each.cube, model=model, threads=threads, progress=progress)
        total += labelling.validate(result, each.xyz)
        if each.cube.name in trained_on:
            say(f"Note: the model was trained on {each.cube.name}, so these figures flatter it.")
    found = total.true_rows
    say(f"Completeness  {total.completeness:6.1%}  ({found} of {total.labels} labels found)")
    if total.rows:
        say(f"Reliability   {total.reliability:6.1%}  ({found} of {total.rows} rows on a label)")
    say(f"Accuracy      {total.accuracy:6.1%}  (on the labels and as many empty places)")
    say(f"Depth         {total.depth:6}  (true rows at 95% reliability)")


def study(
    input: Path,
    /,
    *,
    output: Output = None,
    labels: Path | None = None,
    model: Path | None = None,
    threads: int | None = None,
    overwrite: bool = False,
) -> None:
    """Sweep discard levels, quality layers and workers; tabulate and plot time and accuracy.

    Parameters
    ----------
    input
        A labelled cube.
    output
        The folder for the table and the plot; NAME_study by default.
    labels
        A table of galaxy positions; the embedded labels by default.
    model
        A folder made by `radiosift train finder`.
    threads
        The most workers; all available cores by default.
    overwrite
        Replace an earlier study.
    """
    from radiosift.evaluate import study as studies
    from radiosift.io.destination import check_free

    folder = output or default_folder(input, "study")
    check_free([folder / name for name in studies.FILES], overwrite)
    with progress_bars() as progress:
        table = studies.study(input, labels=labels, model=model, threads=threads, progress=progress)
    studies.write_study(table, folder)
    table["time"].info.format = ".2f"
    for line in table.pformat(max_width=-1, max_lines=-1):
        say(line)
    say(f"Results are in {folder}")
