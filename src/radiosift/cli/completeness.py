"""`radiosift completeness`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from radiosift.cli.display import progress_bars, say
from radiosift.cli.find import Output, default_folder

if TYPE_CHECKING:
    from radiosift.evaluate.selection import Completeness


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
    check_free([folder / name for name in FILES], overwrite)
    with progress_bars() as progress:
        result = measure(
            input,
            galaxies=galaxies,
            beam=beam,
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
    _show_limits(result)
    say(f"Results are in {folder}")


def _show_limits(result: "Completeness") -> None:
    import numpy as np
    from astropy import units as u

    rows = result.injections
    fluxes: u.Quantity = np.geomspace(rows["flux"].min() / 3, rows["flux"].max() * 3, 400)
    cases: dict[str, tuple[u.Quantity, ...]]
    if "w20" in rows.colnames:
        noun, unit = "galaxies. If unresolved", "Jy km/s"
        cases = {f"W20 {w:>3} km/s": (w * u.km / u.s, 0 * u.arcsec) for w in (50, 150, 400)}
    else:
        noun, unit, beam = "sources", "Jy", result.table.meta["beam_arcsec"] * u.arcsec
        cases = {"Points": (0 * beam,), "1 beam across": (beam,), "4 beams across": (4 * beam,)}
    say(f"Found {rows['found'].sum()} of {len(rows)} mock {noun}:")
    for label, shape in cases.items():
        half, most = np.interp([0.5, 0.9], result.predict(fluxes, *shape), fluxes.value)
        say(f"  {label}: 50% complete at {half:.3g} {unit}, 90% at {most:.3g}")
