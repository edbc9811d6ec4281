"""Tasks on dask.distributed. Workers are sent paths and slices, never pixels."""

import io
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from astropy.io import fits

from radiosift.cube import ArrayStore, Store
from radiosift.errors import InputError
from radiosift.io.opening import file_of, open_cube
from radiosift.io.stores import SectionStore
from radiosift.pipeline.budget import Budget, default_memory
from radiosift.version import __version__

try:
    import cloudpickle  # type: ignore[import-untyped]
    import distributed
except ImportError:
    raise InputError("A cluster needs Dask. Run: pip install 'radiosift[cluster]'") from None

_CONNECT_SECONDS = 10
# Dask warns of any task that is larger than 10 MB.
_PIECE_BYTES = 8 * 2**20
# Dask pauses a worker that uses 80% of its memory limit.
_SHARE_OF_WORKER = 0.7

_opening = threading.RLock()
_functions: dict[str, Callable] = {}


@dataclass(frozen=True)
class Cluster:
    client: Any

    def budget(self, limit: int | None) -> Budget:
        """Tasks fit the poorest worker. There may be none yet, if they wait in a batch queue."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        budgets = [
            Budget.share(
                each["nthreads"],
                limit or int(_SHARE_OF_WORKER * (each["memory_limit"] or 0)) or default_memory(),
            )
            for each in workers
        ] or [Budget.share(1, limit or default_memory())]
        return Budget(sum(each.count for each in budgets), min(each.task_bytes for each in budgets))

    def finished(self, function: Callable, tasks: dict[int, Any]) -> Iterator[tuple[int, Any]]:
        """Each task's number and outcome, as it finishes."""
        whole, token = _dumps(function), uuid.uuid4().hex
        # As tasks, which the scheduler can run again. Scattered data would die with their worker.
        pieces = [
            self.client.submit(bytes, whole[start : start + _PIECE_BYTES], pure=False)
            for start in range(0, len(whole), _PIECE_BYTES)
        ]
        futures = self.client.map(
            _work,
            list(map(_dumps, tasks.values())),
            key=[f"radiosift-{token}-{number}" for number in tasks],
            version=__version__,
            token=token,
            pieces=pieces,
        )
        numbers = dict(zip(futures, tasks, strict=True))
        try:
            for future in distributed.as_completed(futures, loop=self.client.loop):
                outcome = future.result()
                yield numbers.pop(future), outcome
                future.release()
        except distributed.KilledWorker:
            raise InputError(
                "Workers die whenever they try one of the tasks. Give them more memory, or lower "
                "--memory, and run the same command again."
            ) from None
        except (CancelledError, distributed.comm.CommClosedError):
            raise InputError(
                "The Dask scheduler went away. Start it, and run the same command again."
            ) from None
        finally:
            for future in (*numbers, *pieces):
                future.release()


@contextmanager
def connect(client: Any) -> Iterator[Cluster]:
    """A caller's own client is left open."""
    if isinstance(client, distributed.Client):
        yield Cluster(client)
        return
    # Given no address, Dask would start a cluster of its own.
    if not isinstance(client, str) or not client.strip():
        raise InputError("Give a Dask Client, or a scheduler's address such as tcp://node1:8786.")
    try:
        opened = distributed.Client(client, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        raise InputError(
            f"No Dask scheduler answers at {client}. Give the address that `dask scheduler` prints."
        ) from None
    with opened:
        yield Cluster(opened)


class _PathPickler(cloudpickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        if path := file_of(item):
            status = path.stat()
            return _reopened, (path, status.st_size, status.st_mtime_ns)
        if isinstance(item, SectionStore | ArrayStore):
            raise InputError(
                "Dask workers read the cube for themselves, and this one is in memory. "
                "Write it to a disk that they share, and give its path."
            )
        if isinstance(item, fits.Header | fits.BinTableHDU):
            # A cube keeps these only for writing copies of itself.
            return type(None), ()
        return super().reducer_override(item)


def _dumps(value: object) -> bytes:
    buffer = io.BytesIO()
    _PathPickler(buffer).dump(value)
    return buffer.getvalue()


# Room for a cube, its noise map and its primary beam.
@lru_cache(3)
def _reopened(path: Path, size: int, changed_ns: int) -> Store:
    """The time of change only keeps a rewritten file from being taken for one that is open."""
    if not path.exists() or (path.is_file() and path.stat().st_size != size):
        raise InputError(f"A Dask worker cannot see {path}. Put it on a disk that they all share.")
    return open_cube(path).store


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
