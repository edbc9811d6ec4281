"""Run a stage's tasks on several threads, timing it and reporting its progress."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from threadpoolctl import threadpool_limits

from radiosift.io.threads import thread_count

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the tasks that it has finished, and their total."""

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


@dataclass
class Workers:
    """`seconds` is each stage's wall time; `busy` is each kind of work, summed over threads."""

    count: int
    map: Callable[..., Iterable]
    progress: Progress | None
    seconds: dict[str, float] = field(default_factory=dict)
    busy: dict[str, float] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def timing(self, name: str, clock: dict[str, float] | None = None) -> Iterator[None]:
        """Add the time taken to `seconds`, or to another clock."""
        started, clock = time.perf_counter(), self.seconds if clock is None else clock
        yield
        with self._lock:
            clock[name] = round(clock.get(name, 0) + time.perf_counter() - started, 3)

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
    count = thread_count(threads)
    pool = ThreadPoolExecutor(count)
    try:
        # Each task is one core's work; BLAS threads on top of ours would only fight them.
        with threadpool_limits(1):
            yield Workers(count, pool.map, progress)
    finally:
        pool.shutdown(cancel_futures=True)
