"""Keeps freed memory for the next step. Only a command may change the process's allocator."""

import ctypes
import mmap
import os
import platform
import time
from pathlib import Path

# glibc's M_TRIM_THRESHOLD, M_MMAP_MAX and M_ARENA_MAX: one heap holds all, and never shrinks.
_SETTINGS = {-1: -1, -4: 0, -8: 1}
_HUGE_PAGE_BYTES = 8 * 2**30
_GROWTH, _SLACK = 2**27, 2**20
_LOOKS, _PAUSE = 10, 0.005


class _Heap:
    libc: ctypes.CDLL | None = None  # once the allocator has been changed
    resident = 0  # bytes, when gaps were last handed back
    place = 0  # where a step's large buffer last fitted


def keep_freed_memory() -> None:
    """On a CPU, XLA frees a step's buffers, and glibc hands them back to the system at once.

    Each step then pays for faulting all their pages in again. A user's own settings win.
    """
    is_tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if platform.libc_ver()[0] != "glibc" or is_tuned:
        return
    libc = ctypes.CDLL(None)
    for setting, value in _SETTINGS.items():
        libc.mallopt(setting, value)
    # The heap grows by addresses only, which get huge pages as they come into use.
    libc.valloc.restype, size = ctypes.c_void_p, ctypes.c_size_t(_HUGE_PAGE_BYTES)
    if start := libc.valloc(size):
        libc.madvise(ctypes.c_void_p(start), size, mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(start))
    _Heap.libc = libc


def make_room(size: int) -> None:
    """Once a small buffer has settled where a step's large one was, that one goes elsewhere.

    The gaps are then handed back beforehand, or the process would hold it twice.
    """
    if (libc := _Heap.libc) is None:
        return
    for _ in range(_LOOKS):
        place = libc.valloc(ctypes.c_size_t(size + _SLACK)) or 0
        libc.free(ctypes.c_void_p(place))
        if abs(place - _Heap.place) <= _GROWTH:
            return
        time.sleep(_PAUSE)  # XLA frees the buffer a moment after the step's results are ready.
    _Heap.place = place
    libc.malloc_trim(ctypes.c_size_t(0))


def release_outgrown_memory() -> None:
    """Hands the gaps back whenever the process has grown much."""
    if _Heap.libc is None:
        return
    if _resident_bytes() > _Heap.resident + _GROWTH:
        _Heap.resident = _resident_bytes()  # so a step's own buffer never counts as growth again
        _Heap.libc.malloc_trim(ctypes.c_size_t(0))


def _resident_bytes() -> int:
    """Without mapped files."""
    _, resident, of_files, *_ = map(int, Path("/proc/self/statm").read_bytes().split())
    return (resident - of_files) * mmap.PAGESIZE
