"""`radiosift validate` and `radiosift study`."""

from pathlib import Path

from radiosift.cli.display import progress_bars, say
from radiosift.cli.find import default_folder
from radiosift.cli.options import Output


def validate(
    model: str,
    /,
    *inputs: Path,
    labels: list[Path] | None = None,
    where: list[str] | None = None,
    band: list[Path] | None = None,
    threads: int | None = None,
) -> None:
    """Test a model on labelled data: a finder's completeness, or a classifier's confusion matrix.

    Parameters
    ----------
    model
        A model's folder, or `default` or `classifier` for the finder or classifier that is shipped.
    inputs
        Labelled cubes or images, reviewed results folders, or sources as `train classifier`
        takes them.
    labels
        A table of galaxy positions, once or once for each cube; the embedded labels by default.
        For a classifier, a table of classes.
    where
        For a classifier, a condition on a column. A marked test set is kept to, unless the
        condition is on the column that marks it.
    band
        For a classifier, the same sources in another survey.
    threads
        All available cores by default.
    """
    from radiosift.evaluate.validation import validate

    with progress_bars() as progress:
        result = validate(
            model,
            inputs,
            labels=labels or (),
            where=where or (),
            band=band or (),
            threads=threads,
            progress=progress,
        )
    for line in result.lines():
        say(line)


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
        A labelled cube or image, or a results folder that you have reviewed.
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
    from radiosift.evaluate.study import FILES, study
    from radiosift.io.destination import check_free, check_ours

    folder = output or default_folder(input, "study")
    check_free([folder / name for name in FILES], overwrite, input, labels)
    check_ours(*(folder / name for name in FILES))
    with progress_bars() as progress:
        result = study(input, labels=labels, model=model, threads=threads, progress=progress)
    result.write(folder, overwrite=overwrite)
    for line in result.lines():
        say(line)
    say(f"Results are in {folder}")
