"""A function in a process of its own, which has its own peak memory and frees its devices."""

import importlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from diffjax.allocation import keep_freed_memory


def _call(module: str, function: str, *arguments: Any) -> Any:
    keep_freed_memory()
    # The checks compare with the CPU, which JAX_PLATFORMS=cuda would hide. The first stays in use.
    if (platforms := os.environ.get("JAX_PLATFORMS")) and "cpu" not in platforms.split(","):
        os.environ["JAX_PLATFORMS"] += ",cpu"
    return getattr(importlib.import_module(f"diffjax.workflows.diagnostics.{module}"), function)(
        *arguments
    )


def call_apart(module: str, function: str, *arguments: Any) -> Any:
    """By name, so that this process never imports JAX, which would take a GPU's memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_call, module, function, *arguments).result()
