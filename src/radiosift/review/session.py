"""One review: what has been said, and what to show next."""

import time
from collections.abc import Iterable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any, Literal, Self, get_args

import numpy as np

from radiosift.errors import InputError
from radiosift.io.tables.reading import column
from radiosift.ranking.collection import Collection
from radiosift.ranking.features import Progress, describe_once
from radiosift.ranking.learning import Posterior, learn
from radiosift.ranking.space import Space
from radiosift.review.verdict_store import VerdictStore

Order = Literal["teaching", "interesting", "unusual", "similar", "doubtful", "judged"]
ORDERS = get_args(Order)

# Waiting longer for the new ranking would be felt. The one before it is nearly as good.
_PATIENCE_S = 0.05
_TAB_MEMORY_S = 600


class Session:
    """Any number of threads may call it."""

    def __init__(self, collection: Collection, space: Space, verdict_store: VerdictStore) -> None:
        self.collection, self.space, self.verdict_store = collection, space, verdict_store
        self.notes: list[str] = []
        catalogue = collection.cutouts.catalogue
        rated = catalogue is not None and "probability" in catalogue.colnames
        self.probability = np.nan_to_num(column(catalogue, "probability")) if rated else None
        self._lock, self._learner = Lock(), ThreadPoolExecutor(1)
        self._tabs: dict[str, tuple[int, float]] = {}
        self._taught = verdict_store.by_row
        self.posterior: Posterior
        self._learning = self._learner.submit(self._learn)
        self._learning.result()

    @classmethod
    def open(
        cls, folder: Path, threads: int | None = None, progress: Progress | None = None
    ) -> Self:
        """A results folder, or a folder of cut-outs."""
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give results, or a folder of cut-outs.")
        collection, left_out = _within(Collection.open(folder), folder)
        if not len(collection):
            raise InputError(f"{folder} has no sources to review. {' '.join(left_out)}".strip())
        verdict_store = VerdictStore(folder, collection)
        # Sky coordinates are slow the first time, which the first key should not pay for.
        collection.blank_verdict(0)
        features = describe_once(collection, folder, threads, progress)
        session = cls(collection, Space(features.values), verdict_store)
        session.notes = left_out + features.notes
        if verdict_store.unmatched:
            session.notes.append(
                f"Verdicts kept, whose sources are not here: {verdict_store.unmatched}."
            )
        return session

    def judge(self, row: int, new: Mapping[str, Any], old: Mapping[str, Any]) -> None:
        """Returns once the verdict is on disk; see `VerdictStore.change`."""
        self.verdict_store.change(row, new, old)
        self._relearn()

    def upcoming(
        self,
        order: Order,
        count: int,
        *,
        skipped: Iterable[int] = (),
        like: int = 0,
        tab: str = "",
        patience_s: float | None = _PATIENCE_S,
    ) -> list[int]:
        """Rows to show next. Those that were skipped, or that another tab shows, come last."""
        self.verdict_store.refresh()
        self._relearn()
        with suppress(TimeoutError, CancelledError):
            self._learning.result(patience_s)
        judged, now = list(self.verdict_store.by_row), time.monotonic()
        with self._lock:
            self._tabs = {
                name: seen for name, seen in self._tabs.items() if now - seen[1] < _TAB_MEMORY_S
            }
            elsewhere = [row for name, (row, _) in self._tabs.items() if name != tab]
            postponed = list(dict.fromkeys([*elsewhere, *skipped]))
            if order == "judged":
                rows, postponed = judged[::-1], list(skipped)
            else:
                rows = _best(self._merit(order, like), count + len(postponed), judged)
            places = {row: place for place, row in enumerate(postponed)}
            rows = sorted(rows, key=lambda row: places.get(row, -1))[:count]
            if rows and tab:
                self._tabs[tab] = rows[0], now
        return rows

    def close(self) -> None:
        self._learner.shutdown(cancel_futures=True)

    def _merit(self, order: Order, like: int) -> np.ndarray:
        if order == "doubtful" and self.probability is not None:
            return -self.probability
        if order == "similar":
            return self.space.similarity(like)
        if order == "unusual":
            return self.space.unusual
        return self.posterior.expected if order == "interesting" else self.posterior.acquisition

    def _relearn(self) -> None:
        with self._lock:
            if self._taught is not self.verdict_store.by_row:
                self._taught = self.verdict_store.by_row
                self._learning.cancel()
                self._learning = self._learner.submit(self._learn)

    def _learn(self) -> None:
        scores = {row: each.interest for row, each in self._taught.items() if each.interest}
        self.posterior = learn(
            self.space, np.array(list(scores), int), np.array([*scores.values()])
        )


def _best(merit: np.ndarray, count: int, judged: list[int]) -> list[int]:
    rows = np.delete(np.arange(len(merit)), judged)
    if len(rows) > count:
        rows = rows[np.argpartition(-merit[rows], count)[:count]]
    return rows[np.lexsort((rows, -merit[rows]))].tolist()


def _within(collection: Collection, folder: Path) -> tuple[Collection, list[str]]:
    """Without cut-outs that a link leads out to, or whose names a table cannot hold."""
    cutouts, home = collection.cutouts, folder.resolve()
    if cutouts.catalogue is not None:
        return collection, []
    kept = [
        row
        for row, name in enumerate(cutouts.names)
        if name.isprintable()
        and not ((path := Path(name)).is_symlink() and not path.resolve().is_relative_to(home))
    ]
    if len(kept) == len(cutouts):
        return collection, []
    note = (
        f"Left out {len(cutouts) - len(kept)} cut-outs that are links to files outside the folder, "
        "or have unprintable names. Copy or rename them."
    )
    return collection.only(kept), [note]
