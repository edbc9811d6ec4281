"""Tasks on dask.distributed. Workers are sent paths and slices, never pixels."""

import gc
import logging
import pickle
import queue
import re
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from radiosift.errors import InputError, missing_extra
from radiosift.execution.memory import MemoryBudget, default_memory
from radiosift.execution.pickling import dumps
from radiosift.version import __version__

try:
    import distributed
except ImportError:
    raise missing_extra("A cluster", "Dask", "cluster") from None

_ADDRESS = re.compile(r"(\w+://)?[^\s/]+:\d{1,5}")
_CONNECT_SECONDS = 10
# Dask warns of any task that is larger than 10 MB.
_PIECE_BYTES = 8 * 2**20
# Dask pauses a worker that uses 80% of its memory limit.
_SHARE_OF_WORKER = 0.7
# With more tasks than this, Dask queues them and feeds whichever worker is free.
_DEALT_PER_THREAD = 2

_QUIET_SECONDS = 3
_LOST = "The Dask scheduler went away. Start it, and run the same command again."
_WAITING = "Waiting for workers: the Dask scheduler has none. Start some with `dask worker %s`."

_log = logging.getLogger("radiosift")
_opening = threading.RLock()
_functions: dict[str, Callable] = {}


@dataclass(frozen=True)
class Cluster:
    client: Any

    def budget(self, limit: int | None) -> MemoryBudget:
        """Tasks fit the poorest worker. There may be none yet, if they wait in a batch queue."""
        budgets = [
            MemoryBudget.share(
                each["nthreads"],
                limit or int(_SHARE_OF_WORKER * (each["memory_limit"] or 0)) or default_memory(),
            )
            for each in self._workers().values()
        ] or [MemoryBudget.share(1, limit or default_memory())]
        return MemoryBudget(
            sum(each.count for each in budgets), min(each.task_bytes for each in budgets)
        )

    def finished(self, function: Callable, tasks: dict[int, Any]) -> Iterator[tuple[int, Any]]:
        """Each task's number and outcome, as it finishes."""
        with self._reachable():
            yield from self._finished(function, tasks)

    def _finished(self, function: Callable, tasks: dict[int, Any]) -> Iterator[tuple[int, Any]]:
        whole, token = dumps(function), uuid.uuid4().hex
        # As tasks, which the scheduler can run again. Scattered data would die with their worker.
        pieces = [
            self.client.submit(bytes, whole[start : start + _PIECE_BYTES], pure=False)
            for start in range(0, len(whole), _PIECE_BYTES)
        ]
        shipped = list(map(dumps, tasks.values()))
        keys = [f"radiosift-{token}-{number}" for number in tasks]
        shared = {"version": __version__, "token": token, "pieces": pieces}
        # Left to itself, Dask gives a short stage wholly to the worker that holds its pieces.
        seats = self._seats()
        futures = [
            self.client.submit(
                _work, task, key=key, workers=seat, allow_other_workers=True, **shared
            )
            for task, key, seat in zip(shipped, keys, seats, strict=False)
        ]
        futures += self.client.map(_work, shipped[len(seats) :], key=keys[len(seats) :], **shared)
        numbers = dict(zip(futures, tasks, strict=True))
        try:
            for future in self._as_completed(futures):
                outcome = future.result()
                yield numbers.pop(future), outcome
                future.release()
        except distributed.KilledWorker:
            raise InputError(
                "Workers die whenever they try one of the tasks. Give them more memory, or lower "
                "--memory, and run the same command again."
            ) from None
        finally:
            for future in (*numbers, *pieces):
                future.release()

    def _as_completed(self, futures: list[Any]) -> Iterator[Any]:
        """Say once for each wait that there is nobody to do the work."""
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in futures:
            future.add_done_callback(done.put)
        for _ in futures:
            told = False
            while True:
                try:
                    yield done.get(timeout=_QUIET_SECONDS)
                    break
                except queue.Empty:
                    if not self._workers() and not told:
                        told = True
                        _log.warning(_WAITING, self.client.scheduler.address)

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        """Dask has many ways to say that its scheduler has gone, some of them a bare Exception."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            lost = isinstance(error, CancelledError | distributed.comm.CommClosedError)
            if not lost and self.client.status == "running":
                raise
            raise InputError(_LOST) from None

    def _workers(self) -> dict[str, dict[str, Any]]:
        if self.client.status != "running":
            raise InputError(_LOST)
        try:
            return self.client.scheduler_info(n_workers=-1)["workers"]
        except (OSError, KeyError, CancelledError):
            raise InputError(_LOST) from None

    def _seats(self) -> list[str]:
        """The workers' addresses in turn, as often as their threads can take tasks."""
        turns = [
            (turn, address)
            for address, worker in self._workers().items()
            for turn in range(_DEALT_PER_THREAD * worker["nthreads"])
        ]
        return [address for _, address in sorted(turns)]


@contextmanager
def connect(client: Any) -> Iterator[Cluster]:
    """A caller's own client is left open."""
    if isinstance(client, distributed.Client):
        yield Cluster(client)
        return
    # Given no address, or half of one, Dask would start a cluster or guess the rest.
    if not isinstance(client, str) or not _ADDRESS.fullmatch(client):
        raise InputError(
            f"{client!r} is not a scheduler's address. Write it like tcp://node1:8786."
        )
    opened = None
    with suppress(OSError, ValueError, TypeError, RuntimeError):
        opened = distributed.Client(client, timeout=_CONNECT_SECONDS, set_as_default=False)
    if opened is None:
        # The half-made client must go now. At exit it would wait for a loop that has stopped.
        gc.collect()
        raise InputError(
            f"No Dask scheduler answers at {client}. Give the address that `dask scheduler` prints."
        )
    # Dask logs a traceback for each attempt to reach a scheduler that has gone.
    dask_log = logging.getLogger("distributed")
    loggers = [dask_log, *map(dask_log.getChild, ("client", "core", "comm", "batched"))]
    levels = [each.level for each in loggers]
    try:
        for each in loggers:
            each.setLevel(logging.CRITICAL + 1)
        yield Cluster(opened)
    finally:
        with suppress(OSError, CancelledError):
            opened.close()
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)


def _work(task: bytes, version: str, token: str, pieces: list[bytes]) -> Any:
    if version != __version__:
        raise InputError(f"A Dask worker has radiosift {__version__}. Install {version} there.")
    # One thread opens the files and loads the model, while the worker's others wait.
    with _opening:
        if token not in _functions:
            _functions.clear()
            _functions[token] = pickle.loads(b"".join(pieces))
        function, argument = _functions[token], pickle.loads(task)
    return function(argument)
