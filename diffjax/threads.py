"""Work that several threads do ahead of whoever needs it."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """Those that this process may use, which under Slurm are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Like `map`, with `threads` items under way. An error comes after the results before it."""
    pending: deque[Future[Result]] = deque()
    pool, remaining = ThreadPoolExecutor(threads), iter(items)
    try:
        while True:
            try:
                for item in itertools.islice(remaining, threads + 1 - len(pending)):
                    pending.append(pool.submit(work, item))
            except Exception:
                yield from (each.result() for each in pending)
                raise
            if not pending:
                return
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
