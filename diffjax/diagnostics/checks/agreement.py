"""Whether the device computes what the CPU does, for every model and backbone at toy size."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from diffjax.backbones.catalog import BACKBONES, ResNetBackbone, VitBackbone
from diffjax.diagnostics.checks import Row, failure
from diffjax.features.extractor import backbone_features
from diffjax.features.spec import FeatureSpec
from diffjax.inference.network import Network
from diffjax.layers.noise import Noise
from diffjax.layers.template import random_weights
from diffjax.models.catalog import MODELS
from diffjax.models.config import MemorisingConfig
from diffjax.models.interface import Context
from diffjax.records import Weights
from diffjax.settings import Settings
from diffjax.threads import cores, in_order
from diffjax.training.objectives import summed_cross_entropy

Loss = Callable[[Weights, Any, Any], tuple[Array, Array]]
"""(weights, inputs, precision) -> a loss, and the outputs to compare."""

# Relative errors of outputs and of gradients. A wrong kernel gives about 1.
TOLERANCES = {"float32": (1e-3, 1e-2), "bfloat16": (0.1, 0.5)}
_TOY = {
    **{"stage": 1, "image_height": 16, "image_width": 20, "width": 16, "attention_heads": 2},
    **{"feed_forward": 32, "decoder_layers": 1, "word_width": 8, "map_width": 64, "heads": 3},
    "cells": 7,
}
_WORDS, _PAIRS = 12, 4
_MOST_THREADS = 4


def _results(
    loss: Loss, arguments: Any, precision: str, device: Any, **options: Any
) -> list[np.ndarray]:
    """The outputs, and all gradients in one row."""
    gradient = jax.grad(lambda own, inputs: loss(own, inputs, jnp.dtype(precision)), has_aux=True)
    # Otherwise an accelerator's float32 products have fewer digits, which could hide a fault.
    with jax.default_matmul_precision("highest" if precision == "float32" else "default"):
        compiled = jax.jit(gradient, compiler_options=options)
        gradients, outputs = jax.device_get(compiled(*jax.device_put(arguments, device)))
    return [outputs.astype(float), np.concatenate([x.ravel() for x in gradients.values()])]


def compare(name: str, make: Callable[[], tuple[Loss, Weights, Any]]) -> Row:
    """The CPU's code is left unoptimised, so that even a machine with no other device is tested."""
    try:
        loss, *arguments = make()
        cpu, plainly = jax.local_devices(backend="cpu")[0], {"xla_backend_optimization_level": 0}
        wanted = _results(loss, arguments, "float32", cpu, **plainly)
        errors = {}
        for precision in TOLERANCES:
            found = _results(loss, arguments, precision, jax.local_devices()[0])
            errors[precision] = [
                float(np.linalg.norm(own - true) / np.linalg.norm(true))
                for own, true in zip(found, wanted, strict=True)
            ]
    except Exception as error:  # One model's fault must not hide the others'.
        return failure(name, error)
    passed = all(np.less_equal(errors[each], TOLERANCES[each]).all() for each in errors)
    detail = "   ".join(f"{each} {a:.0e} / {b:.0e}" for each, (a, b) in errors.items())
    return {"name": name, "passed": passed, "detail": detail}


def _model(name: str) -> tuple[Loss, Weights, Any]:
    settings = Settings(model=name, **_TOY)
    template, random = Network(settings, _WORDS).template, np.random.default_rng(0)
    before, change = random.standard_normal((2, _PAIRS, *settings.features.shape), np.float32)
    # Cells change by clearly different amounts, so that rounding cannot alter which are chosen.
    amounts = np.linspace(0, 8, change[..., :1].size // _PAIRS).reshape(1, *change.shape[1:3], 1)
    change *= amounts / np.linalg.norm(change, axis=-1, keepdims=True)
    tokens = random.integers(1, _WORDS, (_PAIRS, 2, 7), np.int32)

    def loss(weights: Weights, grids: Any, precision: Any) -> tuple[Array, Array]:
        weights, (before, after) = jax.tree.map(lambda x: x.astype(precision), (weights, grids))
        model = template.build(weights)
        context = Context(Noise(jax.random.key(0)), changed=jnp.arange(_PAIRS) > 0)
        encoding = model.encode(before, after, context)
        scores = model.score(encoding, jnp.asarray(tokens[..., :-1]), context)
        total = summed_cross_entropy(scores.logits, jnp.asarray(tokens[..., 1:]), 0.1)
        terms = (encoding.losses | scores.losses).values()
        return total + sum(term.weight * term.value for term in terms), scores.logits

    return loss, random_weights(template.shapes), (before, before + change)


def _backbone(name: str) -> tuple[Loss, Weights, Any]:
    kind: Any = BACKBONES.find(name)
    backbone = kind(stage=2) if issubclass(kind, ResNetBackbone) else kind(backbone_layers=1)
    spec, random = FeatureSpec(backbone, 48, 64), np.random.default_rng(0)

    def loss(weights: Weights, pixels: Array, precision: Any) -> tuple[Array, Array]:
        weights = jax.tree.map(lambda x: x.astype(precision), weights)
        features = backbone_features(spec, weights, pixels, precision).astype(jnp.float32)
        return jnp.abs(features).mean(), features

    pixels = random.integers(0, 256, (2, *spec.size, 3), np.uint8)
    return loss, random_weights(backbone.weight_shapes()), pixels


def _compare_all(make: Callable[[str], Any], names: Sequence[str]) -> list[Row]:
    threads = min(cores(), _MOST_THREADS)
    return list(in_order(lambda name: compare(name, functools.partial(make, name)), names, threads))


def models(names: Sequence[str] = ()) -> list[Row]:
    configs = MODELS.built_in_classes().items()
    trainable = [name for name, config in configs if not issubclass(config, MemorisingConfig)]
    return _compare_all(_model, names or trainable)


def backbones(names: Sequence[str] = ()) -> list[Row]:
    kinds = BACKBONES.built_in_classes().items()
    networks = [name for name, kind in kinds if issubclass(kind, ResNetBackbone | VitBackbone)]
    return _compare_all(_backbone, names or networks)
