"""Run a stage's tasks on several threads, timing it and reporting its progress."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from threadpoolctl import threadpool_limits

from radiosift.errors import InputError

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the tasks that it has finished, and their total."""

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def available_cores() -> int:
    """The cores that this process may use, which a batch system often limits."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Workers:
    count: int
    map: Callable[..., Iterable]
    progress: Progress | None
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + time.perf_counter() - started, 3)

    def run(
        self,
        stage: str,
        function: Callable[[Task], Outcome],
        tasks: Sequence[Task],
        *,
        parallel: bool = True,
    ) -> list[Outcome]:
        """Outcomes in the order of `tasks`, however the threads happen to finish."""
        outcomes: list[Outcome] = []
        report = self.progress or (lambda *_: None)
        with self.timing(stage):
            report(stage, 0, len(tasks))
            for outcome in (self.map if parallel else map)(function, tasks):
                outcomes.append(outcome)
                report(stage, len(outcomes), len(tasks))
        return outcomes


@contextmanager
def start_workers(threads: int | None, progress: Progress | None) -> Iterator[Workers]:
    if threads is not None and threads < 1:
        raise InputError(f"--threads must be at least 1, not {threads}.")
    count = threads or available_cores()
    pool = ThreadPoolExecutor(count)
    try:
        # Each task is one core's work; BLAS threads on top of ours would only fight them.
        with threadpool_limits(1):
            yield Workers(count, pool.map, progress)
    finally:
        pool.shutdown(cancel_futures=True)
