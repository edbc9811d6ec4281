"""End a command tidily on Ctrl-C, or when a batch system tells it to stop."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from radiosift.cli.display import say

_USUAL_HANDLERS = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


@contextmanager
def stoppable() -> Iterator[None]:
    """Both signals unwind the command, which saves its tasks and removes its partial files."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    # A signal that is ignored, or that a calling program handles, is left alone.
    taken = {
        each: usual for each, usual in _USUAL_HANDLERS.items() if signal.getsignal(each) == usual
    }
    taken = taken if threading.current_thread() is threading.main_thread() else {}
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    except BaseException as error:
        # An extension module that is interrupted as it loads raises an ImportError instead.
        if not (received or isinstance(error, KeyboardInterrupt)):
            raise
        say(" ".join(["Stopped.", *getattr(error, "__notes__", ())]), sys.stderr)
        raise SystemExit(128 + (received[0] if received else signal.SIGINT)) from None
    finally:
        for number, usual in taken.items():
            signal.signal(number, usual)
