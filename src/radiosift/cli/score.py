"""`radiosift score`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from radiosift.cli.display import say
from radiosift.errors import InputError

if TYPE_CHECKING:
    from astropy.table import QTable

    from radiosift.evaluate.entries import ChallengeScore
    from radiosift.evaluate.image_scoring import ImageScore
    from radiosift.evaluate.scoring import Score

_FIGURES = {
    "lobed_whole": "Doubles and triples as one row with the whole flux: {:.0%}",
    "pairs_apart": "Close pairs with a row for each member: {:.0%}",
    "faint_flux": "Median flux error of points at 5 to 8 sigma: {:+.1%}",
}


def score(
    catalogue: Path,
    truth: Path | None = None,
    /,
    *,
    challenge: Literal["sdc1", "sdc2"] | None = None,
    band: Literal[560, 1400, 9200] | None = None,
    submission: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Compare a catalogue with the truth: completeness, reliability and parameter errors.

    Parameters
    ----------
    catalogue
        A results folder, or a table with x, y and z (or flux, for an image), most
        certain row first.
    truth
        A truth table from `radiosift simulate`.
    challenge
        Give the score of SKA Science Data Challenge 1 (images) or 2 (cubes) instead. Either table
        may then be in the challenge's format.
    band
        The Challenge 1 image, in MHz; 560 by default.
    submission
        Write the catalogue to this file in the challenge's format. This needs no truth.
    overwrite
        Replace an existing submission.
    """
    if submission is not None and challenge is None:
        raise InputError("A submission is in a challenge's format. Add --challenge sdc1 or sdc2.")
    if band is not None and challenge != "sdc1":
        raise InputError("Only Challenge 1 has bands. Add --challenge sdc1, or leave out --band.")
    if truth is None and submission is None:
        raise InputError("There is nothing to score against. Give a truth table as well.")
    if catalogue.is_dir():
        catalogue /= "catalogue.ecsv"
    if challenge is not None:
        _enter_challenge(challenge, band or 560, catalogue, truth, submission, overwrite)
    elif truth is not None:
        from radiosift.evaluate import scoring
        from radiosift.evaluate.image_scoring import score_image
        from radiosift.io.tables import read_table

        sources = scoring.read_truth(truth)
        if scoring.is_image_truth(sources):
            show_image_score(score_image(read_table(catalogue, ("x", "y", "flux")), sources))
        else:
            show_score(scoring.score(read_table(catalogue, "xyz"), sources), errors=True)


def _enter_challenge(
    challenge: str,
    band: int,
    catalogue: Path,
    truth: Path | None,
    submission: Path | None,
    overwrite: bool,
) -> None:
    from radiosift.evaluate import sdc1, sdc1_format, sdc2, sdc2_format
    from radiosift.evaluate.entries import write_submission

    read = (sdc1_format if challenge == "sdc1" else sdc2_format).read_challenge_table
    tables = {path: read(path) for path in (catalogue, truth) if path is not None}
    for path, table in tables.items():
        if table.meta["incomplete_rows"]:
            say(f"Rows of {path} left out for their blanks: {table.meta['incomplete_rows']}.")
    if submission is not None:
        if submission.exists() and any(submission.samefile(path) for path in tables):
            raise InputError(f"{submission} is an input. Choose another name for the submission.")
        write_submission(tables[catalogue], submission, overwrite=overwrite)
        say(f"Wrote {len(tables[catalogue])} rows to {submission}.")
    if truth is not None:
        pair = tables[catalogue], tables[truth]
        show_challenge_score(sdc1.score(*pair, band) if challenge == "sdc1" else sdc2.score(*pair))


def show_challenge_score(result: "ChallengeScore") -> None:
    say(f"SKA Science Data Challenge {result.challenge} score: {result.value:.2f}")
    say(f"{result.matches} of {result.rows} rows match a galaxy; {result.false_rows} are false.")
    if result.note:
        say(result.note)
    if result.matches:
        say(f"  {'':<14}{'accuracy':>9}{'points lost':>13}")
        for name, lost in result.points_lost.items():
            say(f"  {name:<14}{result.accuracy[name].mean():>9.1%}{lost:>13.2f}")


def show_score(result: "Score", errors: bool) -> None:
    rows = len(result.matched)
    share = f" (reliability {result.reliability:.1%})" if rows else ""
    say(
        f"{result.true_rows} of {rows} rows are true{share}. "
        f"Depth at 95% reliability: {result.depth}."
    )
    say("Completeness, by ideal signal-to-noise:")
    for label, galaxies, found, share in result.completeness.iterrows():
        if galaxies:
            say(f"  {label:<10}{found:>6} of {galaxies:<6}{share:>7.1%}")
    if errors and len(result.errors):
        say("Errors (medians; fractions for flux, widths and size; else pixels or degrees):")
        _show_errors(result.errors)


def show_image_score(result: "ImageScore") -> None:
    rows, figures = len(result.matched), result.figures
    share = f" (reliability {figures['reliability']:.1%})" if rows else ""
    say(f"{(result.matched >= 0).sum()} of {rows} rows are true{share}.")
    say(f"The first {result.kept} rows are 98% true. Among them:")
    say(f"  {'':<10}{'sources':>8}{'found':>7}{'whole':>7}  median flux / truth")
    for kind, sources, found, whole, ratio in result.kinds.iterrows():
        say(f"  {kind:<10}{sources:>8}{found:>7}{whole:>7}" + (f"{ratio:>8.3f}" if found else ""))
    for name, line in _FIGURES.items():
        if not math.isnan(figures[name]):
            say(line.format(figures[name]))
    if len(result.errors):
        say("Errors of points, by peak signal-to-noise (medians; fractions of flux, or pixels):")
        _show_errors(result.errors)


def _show_errors(errors: "QTable") -> None:
    say(f"  {'':<12}{'snr':<10}{'rows':>6}{'bias':>9}{'error':>9}  inside 1 sigma")
    for name, label, count, bias, error, covered in errors.iterrows():
        say(f"  {name:<12}{label:<10}{count:>6}{bias:>+9.3f}{error:>9.3f}{covered:>9.0%}")
