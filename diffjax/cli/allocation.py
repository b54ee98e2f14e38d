"""Keeps freed memory for the next step. Only a command may change the process's allocator."""

import ctypes
import os
import platform

# glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_SETTINGS = {-1: 2**30, -3: 2**28, -8: 1}


def keep_freed_memory() -> None:
    """On a CPU, XLA frees a step's buffers, and glibc hands them back to the system at once.

    Each step then pays for faulting all their pages in again. A user's own settings win.
    """
    is_tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if platform.libc_ver()[0] == "glibc" and not is_tuned:
        for setting, value in _SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, value)
