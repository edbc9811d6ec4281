"""How `--memory` is shared between the tasks that run at once."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from radiosift.core.limits import memory_limits
from radiosift.errors import InputError

MIB = 2**20
RESERVED_BYTES = 260 * MIB
"""For Python, its libraries, the model and the list of sources."""
LEAST_TASK_BYTES = 120 * MIB
PROCESS_BYTES = 170 * MIB
"""For the same in each further process."""

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([kmgt])(i?b?)\s*", re.IGNORECASE)
_SHARE_OF_MACHINE = 0.8


@dataclass(frozen=True)
class MemoryBudget:
    """`count` tasks run at once, and each may hold `task_bytes`."""

    count: int
    task_bytes: int

    @classmethod
    def share(cls, threads: int, total_bytes: int) -> Self:
        """Fewer threads are used if there is not enough for them all."""
        free = max(total_bytes - RESERVED_BYTES, LEAST_TASK_BYTES)
        count = min(threads, free // LEAST_TASK_BYTES)
        return cls(count, free // count)


def parse_memory(memory: str | int | None) -> int | None:
    """Bytes, from a number of them or from text. 4GB is decimal; 4GiB and Slurm's 4G are binary."""
    if memory is None:
        return None
    if isinstance(memory, str):
        if not (found := _SIZE.fullmatch(memory)):
            raise InputError(f"Cannot read --memory {memory!r}. Give its unit, like 800MB or 4GiB.")
        base = 1000 if found[3].lower() == "b" else 1024
        size = int(min(float(found[1]), 2**60) * base ** ("kmgt".index(found[2].lower()) + 1))
    else:
        size = int(memory)
    if size < (least := RESERVED_BYTES + LEAST_TASK_BYTES):
        raise InputError(f"--memory {memory} is too little. Give at least {least // MIB}MiB.")
    return size


def default_memory() -> int:
    """Most of what the machine has, or of what a batch system or container allows."""
    limits = [2**40, *memory_limits()]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return int(_SHARE_OF_MACHINE * min(limits))
