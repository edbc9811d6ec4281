"""How many threads to use."""

import os

from radiosift.errors import InputError


def available_cores() -> int:
    """The cores that this process may use, which a batch system often limits."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise InputError(f"--threads must be at least 1, not {threads}.")
    return threads or available_cores()
