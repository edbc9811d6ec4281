"""`radiosift score`."""

from pathlib import Path
from typing import Literal

from radiosift.cli.display import say
from radiosift.errors import InputError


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
    if truth is None and submission is None:
        raise InputError("There is nothing to score against. Give a truth table as well.")
    from radiosift.evaluate import scoring
    from radiosift.evaluate.entries import write_submission
    from radiosift.io.destination import check_free

    scoring.check_band(band, challenge)
    if submission is None or challenge is None:
        assert truth is not None
        lines = scoring.score(catalogue, truth, challenge=challenge, band=band).lines()
    else:
        check_free([submission], overwrite, scoring.catalogue_path(catalogue), truth)
        rows = scoring.challenge_table(catalogue, challenge)
        lines = scoring.score_entry(rows, truth, challenge, band).lines() if truth else []
        write_submission(rows, submission, overwrite=overwrite)
        lines += [note for note in rows.meta["notes"] if note not in lines]
        lines += [f"Wrote {len(rows)} rows to {submission}."]
    for line in lines:
        say(line)
