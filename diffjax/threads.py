"""Work that several threads do ahead of whoever needs it."""

import contextlib
import itertools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial, wraps
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_CGROUP = "/sys/fs/cgroup"
_QUOTAS = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # version 2, and 1


def cores() -> int:
    """Those that this process may use, which under Slurm or in a container are not all."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for files in _QUOTAS:
        with contextlib.suppress(OSError, ValueError):  # There is none, or it reads "max".
            quota, period = map(int, " ".join(Path(_CGROUP, x).read_text() for x in files).split())
            return min(count, math.ceil(quota / period)) if quota > 0 else count
    return count


def loaded_once(load: Callable[[str], Result]) -> Callable[[str], Result]:
    """Keeps the last result. Under `lru_cache` alone, each waiting thread would load too."""
    lock, cached = threading.Lock(), lru_cache(1)(load)

    @wraps(load)
    def once(source: str) -> Result:
        with lock:
            return cached(source)

    once.cache_clear = cached.cache_clear  # type: ignore[attr-defined]
    return once


def in_order(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    is_heavy: Callable[[Item], bool] = lambda _: False,
) -> Generator[Result, None, None]:
    """Like `map`, with `threads` items under way. An error comes after the results before it.

    A heavy item is not begun before its result is wanted.
    """
    pending: deque[Callable[[], Result]] = deque()
    pool, remaining = ThreadPoolExecutor(threads), iter(items)
    try:
        while True:
            try:
                for item in itertools.islice(remaining, threads + 1 - len(pending)):
                    pending.append(
                        partial(work, item) if is_heavy(item) else pool.submit(work, item).result
                    )
            except Exception:
                yield from (result() for result in pending)
                raise
            if not pending:
                return
            yield pending.popleft()()
    finally:
        pool.shutdown(cancel_futures=True)
