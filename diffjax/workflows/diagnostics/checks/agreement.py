"""Whether the device computes what the CPU does, for every model and backbone at toy size.

The gradients are those of training's own step, so no cast or kernel of it goes unchecked.
"""

import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from diffjax.backbones.catalog import BACKBONES, ResNetBackbone, VitBackbone
from diffjax.features.normaliser import fit_normaliser
from diffjax.inference.network import Network
from diffjax.layers.template import random_weights
from diffjax.models.catalog import MODELS
from diffjax.models.config import MemorisingConfig, PretrainedConfig
from diffjax.models.interface import Context
from diffjax.models.language.source import pieces_of
from diffjax.records import Weights
from diffjax.runs.artifacts import BACKBONE_PREFIX
from diffjax.settings import Settings
from diffjax.threads import cores, in_order
from diffjax.training.stages import frozen_weights, make_step
from diffjax.training.state import Batch
from diffjax.training.step import Constants, TrainStep
from diffjax.vocabulary import START, UNKNOWN
from diffjax.workflows.diagnostics.checks import Row, failure
from diffjax.workflows.diagnostics.checks.toy_language_model import write_language_model

Program = tuple[Callable[..., tuple[Array, Weights]], tuple[Any, ...]]
"""A function that gives outputs and gradients, and its arguments."""

# Relative errors of outputs and of gradients. A wrong kernel gives about 1.
TOLERANCES = {"float32": (1e-3, 1e-2), "bfloat16": (0.1, 0.5)}
_TOY = {
    **{"stage": 1, "image_height": 16, "image_width": 20, "width": 16, "attention_heads": 2},
    **{"feed_forward": 32, "decoder_layers": 1, "word_width": 8, "map_width": 64, "heads": 3},
    **{"cells": 7, "picture_tokens": 4},
}
_WORDS, _PAIRS = 12, 4
_MOST_THREADS = 4


def _results(
    make: Callable[[str], Program], precision: str, device: Any, **options: Any
) -> list[np.ndarray]:
    """The outputs, and all gradients in one row."""
    # Otherwise float32 products may have fewer digits, which could hide a fault.
    with jax.default_matmul_precision("highest" if precision == "float32" else "default"):
        function, arguments = make(precision)
        compiled = jax.jit(function, compiler_options=options)
        outputs, gradients = jax.device_get(compiled(*jax.device_put(arguments, device)))
    return [outputs.astype(float), np.concatenate([x.ravel() for x in gradients.values()])]


def compare(name: str, make: Callable[[str], Program]) -> Row:
    """The CPU's code is left unoptimised, so that even a machine with no other device is tested."""
    try:
        cpu, plainly = jax.local_devices(backend="cpu")[0], {"xla_backend_optimization_level": 0}
        wanted, errors = _results(make, "float32", cpu, **plainly), {}
        for precision in TOLERANCES:
            found = _results(make, precision, jax.local_devices()[0])
            errors[precision] = [
                float(np.linalg.norm(own - true) / np.linalg.norm(true))
                for own, true in zip(found, wanted, strict=True)
            ]
    except Exception as error:  # One model's fault must not hide the others'.
        return failure(name, error)
    passed = all(np.less_equal(errors[each], TOLERANCES[each]).all() for each in errors)
    detail = "   ".join(f"{each} {a:.0e} / {b:.0e}" for each, (a, b) in errors.items())
    return {"name": name, "passed": passed, "detail": detail}


def _logits_and_gradients(
    step: TrainStep, params: Weights, constants: Constants, batch: Batch
) -> tuple[Array, Weights]:
    model, before, after = step.forward(params, constants, batch, jax.random.key(0))
    given = {"proposals": batch.proposals, "pretrained": constants.pretrained}
    context = Context(changed=batch.changed, **given)
    logits = model.score(model.encode(before, after, context), batch.tokens, context).logits
    gradients, _ = step.gradients(params, constants, batch, jnp.int32(1), None)
    return logits[..., UNKNOWN + 1 : _WORDS], gradients


def _program(network: Network, params: Weights, batch: Batch, **constants: Any) -> Program:
    normaliser = fit_normaliser("none", [], network.settings.features.channels)
    held = Constants(normaliser, np.uint32(0), pretrained=frozen_weights(network), **constants)
    return functools.partial(_logits_and_gradients, make_step(network)), (params, held, batch)


def _batch(before: np.ndarray, after: np.ndarray, proposals: Any = None) -> Batch:
    tokens = np.random.default_rng(0).integers(UNKNOWN + 1, _WORDS, (len(before), 2, 7), np.int32)
    tokens[..., 0], numbers = START, np.arange(len(before), dtype=np.int32)
    return Batch(before, after, tokens, numbers, numbers > 0, proposals)


def _proposals(settings: Settings) -> np.ndarray | None:
    """For a box that appears, at another place in each pair."""
    if not (propose := settings.proposer):
        return None
    before, after = np.full((2, _PAIRS, *settings.features.size, 3), 200, np.uint8)
    for number, image in enumerate(after):
        image[number : 2 * number + 8, 2 * number : 2 * number + 9] = 40 * number
    return np.stack(list(map(propose, before, after)))


def model_step(name: str, folder: Path, precision: str) -> Program:
    """`folder` gets a toy language model, if this model needs one."""
    flags: dict[str, Any] = _TOY | {"model": name, "precision": precision}
    words = _WORDS
    if issubclass(MODELS.find(name), PretrainedConfig):
        # A folder for each precision, since loaded weights are kept by their source.
        own = folder / f"{name}-{precision}"
        flags["language_model"] = str(own if own.exists() else write_language_model(own))
        words = len(pieces_of(flags["language_model"]))
    settings, random = Settings(**flags), np.random.default_rng(0)
    network = Network(settings, words)
    before, change = random.standard_normal((2, _PAIRS, *settings.features.shape), np.float32)
    # Cells change by clearly different amounts, so that rounding cannot alter which are chosen.
    amounts = np.linspace(0, 8, change[..., :1].size // _PAIRS).reshape(1, *change.shape[1:3], 1)
    change *= amounts / np.linalg.norm(change, axis=-1, keepdims=True)
    batch = _batch(before, before + change, _proposals(settings))
    return _program(network, random_weights(network.template.shapes), batch)


def fine_tuning_step(name: str, precision: str) -> Program:
    """With a small model behind the backbone."""
    is_resnet = issubclass(BACKBONES.find(name), ResNetBackbone)
    flags: dict[str, Any] = _TOY | ({"stage": 2} if is_resnet else {"backbone_layers": 1})
    flags |= {"image_height": 48, "image_width": 64, "precision": precision}
    network = Network(Settings(model="fcc", backbone=name, **flags), _WORDS)
    spec, params = network.settings.features, random_weights(network.template.shapes)
    weights, is_tuned = random_weights(spec.backbone.weight_shapes()), spec.backbone.is_fine_tuned
    params |= {BACKBONE_PREFIX + k: v for k, v in weights.items() if is_tuned(k)}
    frozen = {k: v for k, v in weights.items() if not is_tuned(k)}
    before, after = np.random.default_rng(0).integers(0, 256, (2, 2, *spec.size, 3), np.uint8)
    function, arguments = _program(network, params, _batch(before, after), backbone=frozen)

    def of_backbone(*given: Any) -> tuple[Array, Weights]:
        logits, gradients = function(*given)
        return logits, {k: v for k, v in gradients.items() if k.startswith(BACKBONE_PREFIX)}

    return of_backbone, arguments


def _compare_all(make: Callable[..., Program], names: Sequence[str], *given: Any) -> list[Row]:
    def row(name: str) -> Row:
        return compare(name, functools.partial(make, name, *given))

    return list(in_order(row, names, min(cores(), _MOST_THREADS)))


def trainable_models() -> list[str]:
    configs = MODELS.built_in_classes().items()
    return [name for name, config in configs if not issubclass(config, MemorisingConfig)]


def models(names: Sequence[str] = ()) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return _compare_all(model_step, names or trainable_models(), Path(folder))


def backbones(names: Sequence[str] = ()) -> list[Row]:
    kinds = BACKBONES.built_in_classes().items()
    networks = [name for name, kind in kinds if issubclass(kind, ResNetBackbone | VitBackbone)]
    return _compare_all(fine_tuning_step, names or networks)
