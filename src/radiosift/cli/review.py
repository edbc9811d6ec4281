"""`radiosift review`."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path

from radiosift.cli.display import progress_bars, say
from radiosift.cli.startup import starting_up

_PROGRESS = "{judged:,} of {sources:,} sources have an answer, and {undecided:,} have no verdict."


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
        from radiosift.review.standing import counts

    with progress_bars() as progress:
        server = Server(folder, port, threads, progress)
    for note in server.session.notes:
        say(f"Note: {note}")
    say(_PROGRESS.format_map(counts(server.session)))
    say("Open this address, and keep it to yourself. Ctrl-C stops the page.")
    say(server.url)
    sys.stdout.flush()
    with suppress(KeyboardInterrupt):
        server.run()
    session = server.session
    say(f"{_PROGRESS.format_map(counts(session))} Answers are in {session.verdict_store.path}")
    if session.collection.cube is not None and counts(session)["accepted"]:
        path = shlex.quote(str(folder))
        say(
            f"For a catalogue of the accepted ones: radiosift export {path} --verdict accept -o OUT"
        )
