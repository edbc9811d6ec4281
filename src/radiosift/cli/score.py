"""`radiosift score`."""

from pathlib import Path
from typing import TYPE_CHECKING

from radiosift.cli.display import say

if TYPE_CHECKING:
    from radiosift.evaluate.scoring import Score


def score(catalogue: Path, truth: Path, /) -> None:
    """Compare a catalogue with the truth: completeness, reliability and parameter errors.

    Parameters
    ----------
    catalogue
        A results folder, or a table with x, y and z, most certain row first.
    truth
        A truth table from `radiosift simulate`.
    """
    from radiosift.evaluate import scoring
    from radiosift.io.tables import read_table

    rows = read_table(catalogue / "catalogue.ecsv" if catalogue.is_dir() else catalogue, "xyz")
    show_score(scoring.score(rows, scoring.read_truth(truth)), errors=True)


def show_score(result: "Score", errors: bool) -> None:
    rows = len(result.matched)
    share = f" (reliability {result.reliability:.1%})" if rows else ""
    say(
        f"{result.true_rows} of {rows} rows are true{share}. Depth at 95% reliability: {result.depth}."
    )
    say("Completeness, by ideal signal-to-noise:")
    for label, galaxies, found, share in result.completeness.iterrows():
        if galaxies:
            say(f"  {label:<10}{found:>6} of {galaxies:<6}{share:>7.1%}")
    if errors and len(result.errors):
        say("Errors (medians; fractions for flux, widths and size; else pixels or degrees):")
        say(f"  {'':<12}{'snr':<10}{'rows':>6}{'bias':>9}{'error':>9}  inside 1 sigma")
        for name, label, count, bias, error, covered in result.errors.iterrows():
            say(f"  {name:<12}{label:<10}{count:>6}{bias:>+9.3f}{error:>9.3f}{covered:>9.0%}")
