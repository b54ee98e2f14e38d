"""What `--preset` means for each data set and model. No JAX here."""

import math
import statistics
from collections.abc import Mapping
from typing import Any

from diffjax.datasets.catalog import check_name
from diffjax.images import image_size
from diffjax.records import Dataset
from diffjax.settings import Settings, check_values
from diffjax.worlds.blocks.renderer import Board

Values = dict[str, Any]
_DIFF_FAMILY = ("diff", "self", "no_attention")


def _size(height: int, width: int) -> Values:
    return {"image_height": height, "image_width": width}


_NARROW = {"width": 64, "feed_forward": 128, "attention_heads": 2}
_QUICK_DIFF = {"heads": 8, "learning_rate": 5e-4}
_QUICK_MODELS: dict[str, Values] = {
    **dict.fromkeys(_DIFF_FAMILY, _QUICK_DIFF),
    "focus": {"learning_rate": 1.5e-3},
    "dirl": {"width": 96, "feed_forward": 192, "encoder_layers": 1},
    "mccformers": _NARROW,
    "duda": {"learning_rate": 2e-3},
    "lstm_attention": {"learning_rate": 2e-3, "map_width": 32},
}
_QUICK_DATASETS: dict[str, Values] = {
    "blocks": {
        **_size(240, 320),
        "batch_size": 4,
        "captions_per_pair": 9,
        "visits_per_epoch": 1,
        "max_length": 28,
    },
    "shapes": {
        **_size(128, 192),
        "batch_size": 16,
        "captions_per_pair": 2,
        "visits_per_epoch": 1,
        "patience": 0,
    },
    "spot_the_diff": {"batch_size": 16, "captions_per_pair": 2, "steps": 4000},
    "clevr_change": {**_size(160, 240), "batch_size": 16, "steps": 10_000},
    "clevr_dc": {**_size(160, 240), "batch_size": 16, "steps": 10_000},
    "image_editing": {"batch_size": 16, "captions_per_pair": 1, "steps": 2000},
    "levir_cc": {**_size(256, 256), "batch_size": 16, "steps": 4000},
}
# In minutes of training, more steps of a narrow model beat fewer of a wide one with dropout.
_LEAN = {**_NARROW, "dropout": 0.0, "learning_rate": 2e-3}
_LEAN_MCCFORMERS = {**_LEAN, "width": 48, "feed_forward": 96}
# The recipes of docs/results.md. A model gets the steps that fit in about five minutes, and more
# where it learns nothing sooner.
_QUICK_COMPARISONS: dict[str, dict[str, Values]] = {
    "blocks": {
        **{model: {"steps": 3000} for model in _DIFF_FAMILY},
        # From a random start, these two find no difference in so few pairs.
        "dirl": {**_LEAN, "difference_start": True, "input_norms": False, "steps": 3500},
        "mccformers": {**_LEAN_MCCFORMERS, "difference_start": True, "steps": 3000},
        "duda": {"steps": 3000},
        "lstm_attention": {"steps": 2000},
    },
    "shapes": {
        **{
            model: {**_NARROW, "heads": 2, "learning_rate": 1e-3, "steps": 5500}
            for model in _DIFF_FAMILY
        },
        "focus": {**_LEAN, "steps": 3600},
        "dirl": {**_LEAN, "steps": 7500},
        "mccformers": {**_LEAN_MCCFORMERS, "steps": 5800},
        "duda": {"dropout": 0.0, "steps": 7500},
    },
}
_QUICK_FOCUS_ON_BLOCKS = {**_size(360, 480), "steps": 2000, "augment": 5, "mirror": True}
_QUICK_FOCUS_ON_BLOCKS_WORLD = {
    # From above, marks can be read in a third of the pixels that the tilted view needs.
    "view": "top",
    **_size(256, 256),
    "steps": 900,
    "eval_every": 300,
    "cells": 24,
    "captions_per_pair": 2,
    "batch_size": 12,
    "group_by_length": False,
    "max_length": 20,
}

_PAPER = {
    "backbone": "resnet101",
    "normalise": "none",
    "width": 512,
    "word_width": 300,
    "map_width": 128,
    "attention_heads": 8,
    "feed_forward": 2048,
    "encoder_layers": 2,
    "captions_per_pair": 1,
    "visits_per_epoch": 1,
    "group_by_length": False,
    "min_word_count": 1,
    "max_length": 100,
    "schedule": "constant",
    "learning_rate": 1e-4,
    "beta2": 0.999,
    "epsilon": 1e-8,
    "weight_decay": 0.0,
    "clip_norm": 0.0,
    "label_smoothing": 0.0,
    "eval_every": 0,
    "max_val_pairs": 0,
    # Where no length was published, early stopping ends the run.
    "steps": 1_000_000,
    "patience": 5,
}
_PAPER_DIFF = {
    "stage": 4,
    "pool": 14,
    "heads": 8,
    "encoder_layers": 6,
    "decoder_layers": 6,
    "scale_attention": False,
    "scale_visual_words": True,
    "beta2": 0.98,
    "epsilon": 1e-9,
    "label_smoothing": 0.1,
    "visits_per_epoch": 9,
    "beam_size": 5,
}
_PAPER_DIFF_DATASETS: dict[str, Values] = {
    "blocks": {**_size(360, 480), "fine_tune": True},
    "clevr_change": {**_size(320, 480), "changed_only": True},
    "spot_the_diff": {"heads": 2, "visits_per_epoch": 3},
}
_PAPER_DIRL_ON_CLEVR_DC = {"batch_size": 128, "learning_rate": 2e-4, "steps": 13_000, "patience": 0}
_PAPER_DIRL_DATASETS: dict[str, Values] = {
    "clevr_change": {
        **_PAPER_DIRL_ON_CLEVR_DC,
        "steps": 15_000,
        "dirl_weight": 0.5,
        "ccr_weight": 0.3,
        "coordinates": True,
        "input_norms": False,
    },
    "spot_the_diff": {"batch_size": 64},
    "image_editing": {"batch_size": 16},
}
_PAPER_DUDA = {"batch_size": 128, "learning_rate": 1e-3, "dropout": 0.5}
_PAPER_MODELS: dict[str, Values] = {
    "duda": {**_PAPER_DUDA, "steps": 10_000, "patience": 0},
    "lstm_attention": _PAPER_DUDA,
    "mccformers": {"batch_size": 64, "attention_heads": 4, "dropout": 0.5},
}


def _paper(dataset: str, chosen: Mapping[str, Any]) -> Values:
    model = chosen.get("model", "diff" if dataset in ("blocks", "spot_the_diff") else "dirl")
    values = _PAPER | {"model": model} | _PAPER_MODELS.get(model, {})
    if model == "dirl":
        values |= {"schedule": "steps"} | _PAPER_DIRL_DATASETS.get(dataset, _PAPER_DIRL_ON_CLEVR_DC)
    elif model in _DIFF_FAMILY:
        values |= _PAPER_DIFF | _PAPER_DIFF_DATASETS.get(dataset, {})
        values["batch_size"] = 16 if chosen.get("heads", values["heads"]) == 2 else 8
    return values


def _quick(dataset: str, chosen: Mapping[str, Any]) -> Values:
    model = chosen.get("model", Settings.model)
    if (dataset, model) == ("blocks", "focus"):
        recipe = _QUICK_FOCUS_ON_BLOCKS if chosen.get("data") else _QUICK_FOCUS_ON_BLOCKS_WORLD
        return _QUICK_MODELS[model] | recipe
    values = _QUICK_DATASETS.get(dataset, {}) | _QUICK_MODELS.get(model, {})
    return values | _QUICK_COMPARISONS.get(dataset, {}).get(model, {})


def _fitted_size(dataset: Dataset, model: str) -> Values:
    """Keeps the images' shape. Few images can afford more pixels, which small changes need."""
    pairs = dataset.splits["train"]
    sizes = [image_size(pair.before) for pair in pairs[:: max(1, len(pairs) // 50)]]
    width, height = (statistics.median(sides) for sides in zip(*sizes, strict=True))
    affordable = 480 * 360 if len(pairs) <= 2000 else 320 * 240 if len(pairs) <= 10_000 else 224**2
    if model != "focus":  # the others pay for every cell in every step
        affordable = min(affordable, 224**2)
    zoom = min(2.0, math.sqrt(affordable / (width * height)))
    return _size(*(min(2048, max(32, 8 * round(side * zoom / 8))) for side in (height, width)))


def _fitted(dataset: Dataset, settings: Settings) -> Values:
    """What the quick preset takes from the data itself."""
    pairs = dataset.splits["train"]
    if settings.dataset == "blocks":
        return {} if isinstance(pairs[0].before, Board) else {"augment": 0}
    if settings.dataset in _QUICK_DATASETS:
        return {}
    captions = sum(len(pair.captions) for pair in pairs)
    steps = min(30_000, max(300, 100 * round(0.7 * math.sqrt(len(pairs)))))
    per_pair = min(3, max(1, round(captions / len(pairs))))
    return {
        **_fitted_size(dataset, settings.model),
        "steps": steps,
        "eval_every": steps // (3 if steps < 1000 else 8),
        "batch_size": 8 if len(pairs) <= 2000 else 16 if len(pairs) <= 20_000 else 32,
        "captions_per_pair": per_pair,
        "min_word_count": 1 if captions < 2000 else 2,
    }


def resolve(chosen: Mapping[str, Any], dataset: Dataset | None = None) -> Settings:
    """The user's choices over the preset's. With the data at hand, the preset adapts to it."""
    check_values(chosen)
    name = chosen.get("dataset", Settings.dataset)
    check_name(name)
    if chosen.get("preset") == "paper":
        return Settings(**_paper(name, chosen) | dict(chosen))
    values = _quick(name, chosen)
    if dataset is not None:
        values |= _fitted(dataset, Settings(**values | dict(chosen)))
    return Settings(**values | dict(chosen))
