"""Keeps compiled programs between commands. Only a command may change JAX's global settings."""

import contextlib
import functools
import os
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from diffjax.locations import cache_root

_MOST_BYTES = 10**9
_UNREADABLE = re.compile(r"Error reading persistent compilation cache entry for '(.+?)': ")


def keep_compiled_programs(cache_dir: Path | str | None = None) -> None:
    """Leaves a compilation cache of the user's own alone, and does without on a read-only disk.

    It does not import JAX, which reads its settings from the environment when it is needed.
    """
    jax = sys.modules.get("jax")
    if jax.config.jax_compilation_cache_dir if jax else os.environ.get("JAX_COMPILATION_CACHE_DIR"):
        return
    # Only the first host writes the cache, and one that compiles would wait for it in vain.
    if jax and jax.distributed.is_initialized():
        return
    folder = cache_root(cache_dir) / "compiled"
    with contextlib.suppress(OSError):  # Another command may be trimming it too.
        folder.mkdir(parents=True, exist_ok=True)
        _trim(folder)
    if not os.access(folder, os.W_OK):
        return
    wanted = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    for name, value in wanted.items():
        if jax:
            jax.config.update(name, value)
        else:
            os.environ[name.upper()] = str(value)
    warnings.filterwarnings("always", _UNREADABLE.pattern)
    warnings.showwarning = functools.partial(_heal, folder, warnings.showwarning)


def _trim(folder: Path) -> None:
    """Keeps the programs that were used last.

    JAX's own limit needs a second file beside each, and fails for good once a kill leaves one out.
    """
    files, total = {file: file.stat() for file in folder.glob("*-cache")}, 0
    for file in sorted(files, key=lambda x: -max(files[x].st_atime, files[x].st_mtime)):
        total += files[file].st_size
        if total > _MOST_BYTES:
            file.unlink()


def _heal(folder: Path, show: Callable[..., None], message: Any, *more: Any, **named: Any) -> None:
    """JAX warns of a damaged program and compiles it again, but never replaces a file.

    Its warning names only the function, so all that function's programs go.
    """
    if found := _UNREADABLE.match(str(message)):
        with contextlib.suppress(OSError):
            for file in folder.glob(f"{found[1]}-*-cache"):
                file.unlink(missing_ok=True)
            return
    show(message, *more, **named)
