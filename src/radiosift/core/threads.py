"""How many threads to use."""

import os

from radiosift.core.limits import core_limits
from radiosift.errors import InputError


def available_cores() -> int:
    """The cores that this process may use, which a batch system often limits."""
    bound = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([bound or 1, *core_limits()])


def thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise InputError(f"--threads must be at least 1, not {threads}.")
    return threads or available_cores()
