"""`radiosift completeness`."""

from pathlib import Path
from typing import Annotated

from radiosift.cli.display import progress_bars, say
from radiosift.cli.find import default_folder
from radiosift.cli.options import SPREAD, Output, SelectionOptions

_USUAL = SelectionOptions()


def completeness(
    input: Path,
    /,
    *,
    output: Output = None,
    galaxies: int = 2000,
    options: Annotated[SelectionOptions, SPREAD] = _USUAL,
    seed: int = 0,
    threads: int | None = None,
    overwrite: bool = False,
) -> None:
    """Inject mock sources into a cube or image, and measure which of them `find` would list.

    Give the options that you gave to `find`. With `--primary-beam`, fluxes are those before it.

    Parameters
    ----------
    input
        A cube or image. It is only read.
    output
        The folder for the tables and the plot; NAME_sources by default.
    galaxies
        How many to inject. A small input is searched many times, with a few in it each time.
    seed
        The same seed injects the same sources.
    threads
        All available cores by default.
    overwrite
        Replace earlier tables and plots.
    """
    from radiosift.evaluate.completeness import completeness as measure
    from radiosift.evaluate.selection import FILES
    from radiosift.io.destination import check_free, check_ours

    folder = output or default_folder(input)
    check_free([folder / name for name in FILES], overwrite, input, *vars(options).values())
    check_ours(*(folder / name for name in FILES))
    with progress_bars() as progress:
        result = measure(
            input, galaxies=galaxies, seed=seed, threads=threads, progress=progress, **vars(options)
        )
    result.write(folder, overwrite=overwrite)
    for line in result.lines():
        say(line)
    say(f"Results are in {folder}")
