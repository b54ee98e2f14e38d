"""Keeps compiled programs between commands. Only a command may change JAX's global settings."""

import contextlib
import os
from pathlib import Path

import jax

from diffjax.locations import cache_root


def keep_compiled_programs(cache_dir: Path | str | None = None) -> None:
    """Leaves a compilation cache of the user's own alone, and does without on a read-only disk."""
    if jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        return
    # Only the first host writes the cache, and one that compiles would wait for it in vain.
    if jax.distributed.is_initialized():
        return
    folder = cache_root(cache_dir) / "compiled"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
