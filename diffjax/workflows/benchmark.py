"""Timings at the papers' sizes, on random inputs and whatever device JAX finds."""

import dataclasses
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from diffjax.backbones.catalog import ResNet101
from diffjax.backbones.resnet import resnet_template
from diffjax.features.extractor import Extractor
from diffjax.features.normaliser import fit_normaliser
from diffjax.features.spec import FeatureSpec
from diffjax.settings import Settings
from diffjax.training import parallel
from diffjax.training.state import Batch, TrainState
from diffjax.vocabulary import END, UNKNOWN
from diffjax.workflows.network import Network
from diffjax.workflows.presets import resolve
from diffjax.workflows.stages import make_step

Figures = dict[str, float]

_BLOCKS_WORDS, _CLEVR_WORDS = 1000, 87
_DECODED_TOKENS = 15
# The padded length that serves 88% of BLOCKS's instructions; DIRL's authors pad to 40.
_BLOCKS_TOKENS, _CLEVR_TOKENS = 24, 40


@dataclasses.dataclass(frozen=True)
class Options:
    precision: str = "float32"
    parallel: str = "pmap"
    repeats: int = 3
    preset: str = "paper"  # "quick" checks the benchmark itself


def _time(work: Callable[[], Any], repeats: int) -> tuple[float, float]:
    """The median seconds of a call, and how much longer the first took, which is compilation."""
    seconds = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        jax.block_until_ready(work())
        seconds.append(time.perf_counter() - start)
    typical = statistics.median(seconds[1:])
    return typical, max(0.0, seconds[0] - typical)


def _peak_memory_gb() -> float | None:
    """Of the accelerator; on a CPU, of the whole process, except on Windows."""
    if peak := (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use"):
        return peak / 1e9
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def _settings(options: Options, dataset: str, model: str, **changes: Any) -> Settings:
    shared = {"preset": options.preset, "precision": options.precision}
    return resolve({"dataset": dataset, "model": model, **shared, **changes})


def _grids(settings: Settings, pairs: int) -> np.ndarray:
    shape = (2, pairs, *settings.features.shape)
    return np.random.default_rng(0).random(shape, np.float32).astype(np.float16)


def _training(
    name: str, options: Options, settings: Settings, words: int, shape: tuple[int, int, int]
) -> Figures:
    """`shape` is pairs a device, captions a pair, and tokens."""
    pairs = shape[0] * jax.device_count()
    network, devices = Network(settings, words), parallel.make_parallel(options.parallel)
    step = make_step(network)
    tokens = np.random.default_rng(0).integers(UNKNOWN + 1, words, (pairs, *shape[1:]), np.int32)
    before, after = _grids(settings, pairs)
    batch = Batch(before, after, tokens, np.arange(pairs, dtype=np.int32))
    constants = {"normaliser": fit_normaliser("none", [], settings.features.channels)}
    state = parallel.first_state(devices, network.template.initial_weights(0), step.optimizer)
    lowered = jax.jit(step, static_argnums=4).lower(state, constants, batch, 1, None)
    compiled = devices.compile(step, state)

    def take_step() -> TrainState:
        nonlocal state
        state, _ = compiled(state, constants, devices.place_batch(batch), np.int32(1))
        return state

    seconds, compile_seconds = _time(take_step, options.repeats)
    figures = {
        f"{name}_step_s": seconds,
        f"{name}_compile_s": compile_seconds,
    }
    if peak := _peak_memory_gb():
        figures[f"{name}_peak_gb"] = peak
    # Off the CPU, only a compiled program knows its cost.
    if flops := (lowered.cost_analysis() or lowered.compile().cost_analysis() or {}).get("flops"):
        figures[f"{name}_gflops"] = flops / seconds / 1e9 / jax.device_count()
    return figures


def _decoding(options: Options, settings: Settings, words: int, pairs: int) -> tuple[float, float]:
    network = Network(dataclasses.replace(settings, max_length=_DECODED_TOKENS), words)
    normaliser = fit_normaliser("none", [], settings.features.channels)
    weights = network.template.initial_weights(0)
    # Random weights might end every caption early, and so flatter the time.
    (bias,) = weights.keys() & {"speaker.output.bias", "speaker.output_bias"}
    weights[bias] = weights[bias].at[END].set(-1e4)
    inputs = (weights, normaliser, *_grids(settings, pairs))
    return _time(lambda: network.search(*inputs, None, settings.beam_size), options.repeats)


def matmul(options: Options) -> Figures:
    size = 4096 if jax.default_backend() == "cpu" else 8192
    matrix, product = jnp.ones((size, size), options.precision), jax.jit(jnp.matmul)
    seconds, _ = _time(lambda: product(matrix, matrix), options.repeats)
    return {"matmul_gflops": 2 * size**3 / seconds / 1e9}


def diff8(options: Options) -> Figures:
    settings = _settings(options, "blocks", "diff")
    return _training("diff8", options, settings, _BLOCKS_WORDS, (8, 1, _BLOCKS_TOKENS))


def diff8_epoch(options: Options) -> Figures:
    settings = _settings(options, "blocks", "diff")
    figures = _training("diff8_epoch", options, settings, _BLOCKS_WORDS, (8, 9, _BLOCKS_TOKENS))
    captions = 8 * 9 * jax.device_count()
    return figures | {"diff8_captions_per_s": captions / figures["diff8_epoch_step_s"]}


def diff2(options: Options) -> Figures:
    settings = _settings(options, "blocks", "diff", heads=2)
    return _training("diff2", options, settings, _BLOCKS_WORDS, (16, 1, _BLOCKS_TOKENS))


def diff8_beam(options: Options) -> Figures:
    settings = _settings(options, "blocks", "diff", beam_size=5)
    seconds, compile_seconds = _decoding(options, settings, _BLOCKS_WORDS, 16)
    return {"diff8_beam_s_per_pair": seconds / 16, "diff8_beam_compile_s": compile_seconds}


def dirl(options: Options) -> Figures:
    settings = _settings(options, "clevr_dc", "dirl")
    return _training("dirl", options, settings, _CLEVR_WORDS, (32, 1, _CLEVR_TOKENS))


def dirl_greedy(options: Options) -> Figures:
    settings = _settings(options, "clevr_dc", "dirl")
    seconds, compile_seconds = _decoding(options, settings, _CLEVR_WORDS, 32)
    return {"dirl_greedy_s": seconds, "dirl_greedy_compile_s": compile_seconds}


def resnet101(options: Options) -> Figures:
    """Random weights, which are as fast as real ones."""
    spec = FeatureSpec(ResNet101(stage=4), 224, 224)
    extractor = Extractor(spec, resnet_template("resnet101", 4).initial_weights(0))
    shape = (2 * extractor.batch_size, 224, 224, 3)
    images = list(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    seconds, compile_seconds = _time(lambda: extractor(images), options.repeats)
    return {"resnet101_s_per_image": seconds / len(images), "resnet101_compile_s": compile_seconds}


def device(options: Options) -> dict[str, Any]:
    kind = jax.devices()[0].device_kind
    return {"device": kind, "devices": jax.device_count(), "jax": jax.__version__}
