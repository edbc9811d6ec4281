"""`radiosift review`."""

import sys
from contextlib import suppress
from pathlib import Path

from radiosift.cli.display import progress_bars, say
from radiosift.cli.startup import starting_up


def review(folder: Path, /, *, port: int = 0, threads: int | None = None) -> None:
    """Inspect and judge sources in a browser. The order learns from your scores.

    Parameters
    ----------
    folder
        A results folder, or a folder of cut-outs. Verdicts go to verdicts.ecsv in it.
    port
        On this machine's loopback interface, for an SSH tunnel; any free one by default.
    threads
        For describing the sources the first time; all available cores by default.
    """
    with starting_up():
        from radiosift.review.server import Server

    with progress_bars() as progress:
        server = Server(folder, port, threads, progress)
    session = server.session
    for note in session.notes:
        say(f"Note: {note}")
    say(f"{len(session.verdict_store.by_row):,} of {len(session.collection):,} sources are judged.")
    say("Open this address, and keep it to yourself. Ctrl-C stops the page.")
    say(server.url)
    sys.stdout.flush()
    with suppress(KeyboardInterrupt):
        server.run()
    say(f"{len(session.verdict_store.by_row):,} sources are judged in {session.verdict_store.path}")
