"""Timings of what users wait for: a default run on real data, the next run, and one caption."""

import functools
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from diffjax.runs import RunFolder
from diffjax.settings import data
from diffjax.threads import cores
from diffjax.workflows.diagnostics.subprocesses import train_apart

_PAIRS_CAPTIONED = 40


def _seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def first_run(flags: dict[str, Any], folder: Path) -> dict[str, float]:
    """From an empty cache in `folder`, where it leaves the run."""
    run, busy = RunFolder(folder / "first"), sum(os.times()[:4])
    seconds = _seconds(train_apart, run.path, flags | {"cache_dir": folder})
    figures = {"run_s": seconds, "run_core_use": (sum(os.times()[:4]) - busy) / seconds / cores()}
    for name, phase in run.results()["run"]["phases"].items():
        figures |= {f"run_{name}_s": phase["seconds"], f"run_{name}_core_use": phase["core_use"]}
    return figures


def second_seed(flags: dict[str, Any], folder: Path) -> dict[str, float]:
    """From the command until step 2 is in the log."""
    run, own = RunFolder(folder / "second"), {"cache_dir": folder, "seed": 1, "log_every": 1}
    return {
        "second_seed_s": _seconds(train_apart, run.path, flags | own, lambda: len(run.log()) > 1)
    }


def warm_caption(flags: dict[str, Any], folder: Path) -> dict[str, float]:
    """One validation pair at a time, from its files; and the backbone alone, from its pixels."""
    from diffjax.inference.loading import load
    from diffjax.inference.trained import TrainedModel

    captioner = load(folder / "first")
    pairs = data.read_dataset(captioner.settings).splits["val"]
    images = [(pair.before, pair.after) for pair in pairs[:: -(-len(pairs) // _PAIRS_CAPTIONED)]]
    for pair in images:
        captioner.caption(*pair)
    whole, unmatched, alone, model = [], [], [], captioner.model
    assert isinstance(model, TrainedModel)
    for pair in images:
        whole.append(_seconds(captioner.caption, *pair))
        unmatched.append(_seconds(functools.partial(captioner.caption, align=False), *pair))
        pixels = list(map(captioner.settings.features.read, pair))
        alone.append(_seconds(model.encoder.features, pixels))
    return {
        "caption_s": statistics.mean(whole),
        "caption_unmatched_s": statistics.mean(unmatched),
        "caption_longest_s": max(whole),
        "caption_backbone_s": statistics.mean(alone),
        "caption_over_backbone": sum(whole) / sum(alone),
    }
