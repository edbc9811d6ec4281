"""`radiosift completeness`."""

from pathlib import Path
from typing import Literal

from radiosift.cli.display import progress_bars, say
from radiosift.cli.find import Output, default_folder


def completeness(
    input: Path,
    /,
    *,
    output: Output = None,
    galaxies: int = 2000,
    beam: str | None = None,
    rest_frequency: str | None = None,
    noise: str | None = None,
    primary_beam: Path | None = None,
    region: str | None = None,
    reliability: float = 0.95,
    model: Path | None = None,
    method: Literal["network", "threshold"] = "network",
    mode: Literal["line", "continuum"] | None = None,
    seed: int = 0,
    threads: int | None = None,
    overwrite: bool = False,
) -> None:
    """Inject mock sources into a cube or image, and measure which of them `find` would list.

    Parameters
    ----------
    input
        A cube or image. It is only read.
    output
        The folder for the tables and the plot; NAME_sources by default.
    galaxies
        How many to inject. A small input is searched many times, with a few in it each time.
    beam
        As for `find`.
    rest_frequency
        As for `find`.
    noise
        As for `find`.
    primary_beam
        As for `find`. Fluxes are then those before the primary beam.
    region
        As for `find`.
    reliability
        As for `find`.
    model
        As for `find`.
    method
        As for `find`.
    mode
        As for `find`.
    seed
        The same seed injects the same sources.
    threads
        All available cores by default.
    overwrite
        Replace earlier tables and plots.
    """
    from radiosift.evaluate.completeness import completeness as measure
    from radiosift.evaluate.selection import FILES
    from radiosift.io.destination import check_free

    folder = output or default_folder(input)
    check_free([folder / name for name in FILES], overwrite, input)
    with progress_bars() as progress:
        result = measure(
            input,
            galaxies=galaxies,
            beam=beam,
            rest_frequency=rest_frequency,
            noise=noise,
            primary_beam=primary_beam,
            region=region,
            reliability=reliability,
            model=model,
            method=method,
            mode=mode,
            seed=seed,
            threads=threads,
            progress=progress,
        )
    result.write(folder, overwrite=overwrite)
    for line in result.lines():
        say(line)
    say(f"Results are in {folder}")
