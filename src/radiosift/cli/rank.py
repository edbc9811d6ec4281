"""`radiosift rank`."""

from pathlib import Path

from radiosift.cli.display import progress_bars, say
from radiosift.cli.find import default_folder
from radiosift.cli.options import Output
from radiosift.cli.startup import starting_up
from radiosift.errors import InputError

_ROWS_SHOWN = 5


def rank(
    input: Path,
    /,
    *more: Path,
    output: Output = None,
    like: str | None = None,
    labels: Path | None = None,
    threads: int | None = None,
    overwrite: bool = False,
) -> None:
    """Order sources by how unusual they are, or by what you find interesting.

    Parameters
    ----------
    input
        A results folder, an image, or cut-outs: FITS or PNG files, folders or .npz stacks.
    more
        The image's catalogue, or more cut-outs.
    output
        The .ecsv or .csv table, with three pictures beside it. By default ranking.ecsv in a
        results folder, else NAME_ranking.ecsv.
    like
        Order by similarity to this id, name or cut-out.
    labels
        Learn from a table of file (or id) and score, or from a reviewed folder's verdicts.
    threads
        All available cores by default.
    overwrite
        Replace an earlier ranking.
    """
    with starting_up():
        from radiosift import ranking
        from radiosift.io.destination import check_free, check_ours
        from radiosift.io.results import is_results
        from radiosift.ranking.result import output_files

    if output is None:
        first = input.resolve().parent if len(more) > 1 else input.resolve()
        stem = default_folder(first.with_suffix("") if first.is_file() else first, "ranking")
        output = input / "ranking.ecsv" if is_results(input) else Path(f"{stem}.ecsv")
        check_ours(*output_files(output))
    files = output_files(output)
    # Any of very many cut-outs may be a picture, but only one of the same name can be replaced.
    named = [each for each in (input, *more) if each.name in {file.name for file in files}]
    check_free(files, overwrite, like, *named)
    if output.resolve() in (each.resolve() for each in (labels, input, *more[:1]) if each):
        raise InputError(f"Writing to {output} would replace an input. Choose another name.")
    with progress_bars() as progress:
        result = ranking.rank(
            [input, *more], like=like, labels=labels, threads=threads, progress=progress
        )
    table, *pictures = result.write(output, overwrite=overwrite)
    for row, score in zip(result.rows[:_ROWS_SHOWN], result.table["score"].tolist(), strict=False):
        if score is not None:
            say(f"  {score:6.3f}  {result.collection.title(row)}")
    for note in result.notes:
        say(f"Note: {note}")
    say(f"Ranked {len(result.table):,} source{'s' * (len(result.table) != 1)} in {table}")
    say(f"Pictures: {', '.join(each.name for each in pictures)}")
