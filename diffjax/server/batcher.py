"""Threads that take waiting work in batches."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any, Generic

from diffjax.threads import Item, Result


class Batcher(Generic[Item, Result]):
    """Takes up to `most` items together, but one at a time while fewer than `fewest` wait."""

    def __init__(
        self,
        work: Callable[[Sequence[Item]], Iterable[Result]],
        fewest: int,
        most: int,
        threads: int,
    ):
        self._work, self._fewest, self._most = work, fewest, most
        self._waiting: deque[tuple[Item, Future[Result]]] = deque()
        self._news, self._is_closed = threading.Condition(), False
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    def submit(self, item: Item) -> Future[Result]:
        """Cancel the future, and an item that still waits is dropped."""
        future: Future[Result] = Future()
        with self._news:
            self._waiting.append((item, future))
            self._news.notify()
        return future

    def close(self) -> None:
        """Finishes what waits."""
        with self._news:
            self._is_closed = True
            self._news.notify_all()
        for thread in self._threads:
            thread.join()

    def _run(self) -> None:
        while batch := self._take():
            self._settle([each for each in batch if each[1].set_running_or_notify_cancel()])
            batch.clear()  # so that an idle thread holds no images

    def _take(self) -> list[tuple[Item, Future[Result]]]:
        with self._news:
            self._news.wait_for(lambda: self._waiting or self._is_closed)
            waiting = len(self._waiting)
            count = min(waiting, self._most if waiting >= self._fewest else 1)
            return [self._waiting.popleft() for _ in range(count)]

    def _settle(self, batch: list[tuple[Item, Future[Any]]]) -> None:
        if not batch:
            return
        try:
            results = list(self._work([item for item, _ in batch]))
        except Exception as error:
            if len(batch) == 1:
                return batch[0][1].set_exception(error)
            for each in batch:  # One bad item must not fail the others.
                self._settle([each])
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)
