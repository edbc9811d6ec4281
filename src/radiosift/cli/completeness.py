"""`radiosift completeness`."""

from pathlib import Path

from radiosift.cli.display import progress_bars, say
from radiosift.cli.find import Output, default_folder


def completeness(
    input: Path,
    /,
    *,
    output: Output = None,
    galaxies: int = 2000,
    beam: str | None = None,
    region: str | None = None,
    reliability: float = 0.95,
    model: Path | None = None,
    seed: int = 0,
    threads: int | None = None,
    overwrite: bool = False,
) -> None:
    """Inject mock galaxies into a cube, and measure which of them `find` would list.

    Parameters
    ----------
    input
        A cube. It is only read.
    output
        The folder for the tables and the plot; NAME_sources by default.
    galaxies
        How many to inject. A small cube is searched many times, with a few in it each time.
    beam
        As for `find`.
    region
        As for `find`.
    reliability
        As for `find`.
    model
        As for `find`.
    seed
        The same seed injects the same galaxies.
    threads
        All available cores by default.
    overwrite
        Replace earlier tables and plots.
    """
    import numpy as np
    from astropy import units as u

    from radiosift.evaluate import completeness as selection
    from radiosift.io.destination import check_free

    folder = output or default_folder(input)
    check_free([folder / name for name in selection.FILES], overwrite)
    with progress_bars() as progress:
        result = selection.completeness(
            input,
            galaxies=galaxies,
            beam=beam,
            region=region,
            reliability=reliability,
            model=model,
            seed=seed,
            threads=threads,
            progress=progress,
        )
    result.write(folder, overwrite=overwrite)
    injections = result.injections
    say(f"Found {injections['found'].sum()} of {len(injections)} mock galaxies. If unresolved:")
    fluxes: u.Quantity = np.geomspace(
        injections["flux"].min() / 3, injections["flux"].max() * 3, 400
    )
    for width in (50, 150, 400):
        chance = result.predict(fluxes, width * u.km / u.s, 0 * u.arcsec)
        half, most = np.interp([0.5, 0.9], chance, fluxes.value)
        say(f"  W20 {width:>3} km/s: 50% complete at {half:.3g} Jy km/s, 90% at {most:.3g}")
    say(f"Results are in {folder}")
