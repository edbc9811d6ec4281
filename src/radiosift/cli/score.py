"""`radiosift score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from radiosift.cli.display import say
from radiosift.errors import InputError

if TYPE_CHECKING:
    from radiosift.evaluate.scoring import Score
    from radiosift.evaluate.sdc2 import ChallengeScore


def score(
    catalogue: Path,
    truth: Path | None = None,
    /,
    *,
    challenge: Literal["sdc2"] | None = None,
    submission: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Compare a catalogue with the truth: completeness, reliability and parameter errors.

    Parameters
    ----------
    catalogue
        A results folder, or a table with x, y and z, most certain row first.
    truth
        A truth table from `radiosift simulate`.
    challenge
        Give the score of SKA Science Data Challenge 2 instead. Either table may then be in the
        challenge's format.
    submission
        Write the catalogue to this file in the challenge's format. This needs no truth.
    overwrite
        Replace an existing submission.
    """
    if submission is not None and challenge is None:
        raise InputError("A submission is in a challenge's format. Add --challenge sdc2.")
    if truth is None and submission is None:
        raise InputError("There is nothing to score against. Give a truth table as well.")
    if catalogue.is_dir():
        catalogue /= "catalogue.ecsv"
    if challenge is not None:
        _enter_challenge(catalogue, truth, submission, overwrite)
    elif truth is not None:
        from radiosift.evaluate import scoring
        from radiosift.io.tables import read_table

        result = scoring.score(read_table(catalogue, "xyz"), scoring.read_truth(truth))
        show_score(result, errors=True)


def _enter_challenge(
    catalogue: Path, truth: Path | None, submission: Path | None, overwrite: bool
) -> None:
    from radiosift.evaluate import sdc2
    from radiosift.evaluate.sdc2_format import read_challenge_table, write_submission

    tables = {path: read_challenge_table(path) for path in (catalogue, truth) if path is not None}
    for path, table in tables.items():
        if table.meta["incomplete_rows"]:
            say(f"Rows of {path} left out for their blanks: {table.meta['incomplete_rows']}.")
    if submission is not None:
        if submission.exists() and any(submission.samefile(path) for path in tables):
            raise InputError(f"{submission} is an input. Choose another name for the submission.")
        write_submission(tables[catalogue], submission, overwrite=overwrite)
        say(f"Wrote {len(tables[catalogue])} rows to {submission}.")
    if truth is not None:
        show_challenge_score(sdc2.score(tables[catalogue], tables[truth]))


def show_challenge_score(result: "ChallengeScore") -> None:
    say(f"SKA Science Data Challenge 2 score: {result.value:.2f}")
    say(f"{result.matches} of {result.rows} rows match a galaxy; {result.false_rows} are false.")
    if not result.in_band:
        say("No galaxy lies in the challenge's band, 950 to 1150 MHz, so all frequencies count.")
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
        say(f"  {'':<12}{'snr':<10}{'rows':>6}{'bias':>9}{'error':>9}  inside 1 sigma")
        for name, label, count, bias, error, covered in result.errors.iterrows():
            say(f"  {name:<12}{label:<10}{count:>6}{bias:>+9.3f}{error:>9.3f}{covered:>9.0%}")
