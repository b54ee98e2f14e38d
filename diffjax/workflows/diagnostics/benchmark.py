"""Timings at the papers' sizes, on random inputs and whatever device JAX finds."""

import dataclasses
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from diffjax.backbones.catalog import Dinov2Small, ResNet101, SiglipBase
from diffjax.features.batches import BatchPlan
from diffjax.features.encoder import Inputs
from diffjax.features.extractor import Extractor
from diffjax.features.normaliser import fit_normaliser
from diffjax.features.spec import FeatureSpec
from diffjax.inference.network import Fixed, Network
from diffjax.layers.template import random_weights
from diffjax.models.language.architecture import architecture_of
from diffjax.models.language.pieces import Pieces
from diffjax.models.language.source import FINISH
from diffjax.models.language.tower import look_at
from diffjax.settings import Settings
from diffjax.settings.presets import resolve
from diffjax.training import parallel
from diffjax.training.loop import losses_due
from diffjax.training.packing import Packed, on_packed
from diffjax.training.stages import frozen_weights, make_step
from diffjax.training.state import Batch
from diffjax.training.step import Constants
from diffjax.training.tables import Table
from diffjax.vocabulary import END, UNKNOWN
from diffjax.workflows.diagnostics.checks.toy_language_model import write_language_model

Figures = dict[str, float]

_BLOCKS_WORDS, _CLEVR_WORDS = 1000, 87
_DECODED_TOKENS, _VLM_TOKENS = 15, 24
# The padded length that serves 88% of BLOCKS's instructions; DIRL's authors pad to 40.
_BLOCKS_TOKENS, _CLEVR_TOKENS = 24, 40
_DIFF, _DIRL = {"dataset": "blocks", "model": "diff"}, {"dataset": "clevr_dc", "model": "dirl"}
# Flags, words, and (pairs a device, captions a pair, tokens).
_TRAINING: dict[str, tuple[dict[str, Any], int, tuple[int, int, int]]] = {
    "diff8": (_DIFF, _BLOCKS_WORDS, (8, 1, _BLOCKS_TOKENS)),
    "diff8_epoch": (_DIFF, _BLOCKS_WORDS, (8, 9, _BLOCKS_TOKENS)),
    "diff2": (_DIFF | {"heads": 2}, _BLOCKS_WORDS, (16, 1, _BLOCKS_TOKENS)),
    "dirl": (_DIRL, _CLEVR_WORDS, (32, 1, _CLEVR_TOKENS)),
}
_BACKBONES = {
    "resnet101": ResNet101(stage=4),
    "dinov2_small": Dinov2Small(),
    "siglip_base": SiglipBase(),
}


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


def _proposals(settings: Settings, pairs: int) -> np.ndarray | None:
    if not (recipe := settings.model_config.proposal_recipe()):
        return None
    return np.random.default_rng(0).normal(size=(pairs, *recipe["shape"])).astype(np.float16)


def _training(
    name: str, options: Options, settings: Settings, words: int, shape: tuple[int, int, int]
) -> Figures:
    pairs = shape[0] * jax.device_count()
    network, devices = Network(settings, words), parallel.make_parallel(options.parallel)
    step = make_step(network)
    tokens = np.random.default_rng(0).integers(UNKNOWN + 1, words, (pairs, *shape[1:]), np.int32)
    before, after = _grids(settings, pairs)
    batch = Batch(before, after, tokens, np.arange(pairs, dtype=np.int32))
    batch = batch._replace(proposals=_proposals(settings, pairs))
    normaliser = fit_normaliser("none", [], settings.features.channels)
    constants = Constants(normaliser, pretrained=frozen_weights(network))
    params = network.template.initial_weights(0)
    state = parallel.first_state(devices, params, step.optimizer)
    del params
    shapes = jax.eval_shape(Packed.unpacked, state)
    lowered = jax.jit(step, static_argnums=4).lower(shapes, constants, batch, 1, None)
    compiled, held = devices.compile(on_packed(step), state), devices.hold(constants)
    placed = devices.place_batch(batch)  # as in training, where it arrives during the step before

    def take_step() -> Packed:
        nonlocal state
        state, _ = compiled(state, held, placed, np.int32(1))
        return state

    seconds, compile_seconds = _time(take_step, options.repeats)
    figures = {f"{name}_step_s": seconds, f"{name}_compile_s": compile_seconds}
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
    inputs = jax.device_put((Fixed(weights, normaliser), Inputs(*_grids(settings, pairs))))
    return _time(lambda: network.search(*inputs, settings.beam_size), options.repeats)


def matmul(options: Options) -> Figures:
    size = 4096 if jax.default_backend() == "cpu" else 8192
    matrix, product = jnp.ones((size, size), options.precision), jax.jit(jnp.matmul)
    seconds, _ = _time(lambda: product(matrix, matrix), options.repeats)
    return {"matmul_gflops": 2 * size**3 / seconds / 1e9}


def training(case: str, options: Options) -> Figures:
    flags, words, shape = _TRAINING[case]
    figures = _training(case, options, _settings(options, **flags), words, shape)
    if case == "diff8_epoch":
        captions = shape[0] * shape[1] * jax.device_count()
        figures["diff8_captions_per_s"] = captions / figures["diff8_epoch_step_s"]
    return figures


def diff8_beam(options: Options) -> Figures:
    settings = _settings(options, "blocks", "diff", beam_size=5)
    seconds, compile_seconds = _decoding(options, settings, _BLOCKS_WORDS, 16)
    return {"diff8_beam_s_per_pair": seconds / 16, "diff8_beam_compile_s": compile_seconds}


def dirl_greedy(options: Options) -> Figures:
    seconds, compile_seconds = _decoding(options, _settings(options, **_DIRL), _CLEVR_WORDS, 32)
    return {"dirl_greedy_s": seconds, "dirl_greedy_compile_s": compile_seconds}


def vlm(options: Options, settings: Settings, pieces: Pieces) -> Figures:
    return _training("vlm", options, settings, len(pieces), (4, 1, _VLM_TOKENS + 1))


def vlm_greedy(options: Options, settings: Settings, pieces: Pieces) -> Figures:
    """From the tower's tokens of one pair."""
    network = Network(settings, len(pieces))
    normaliser = fit_normaliser("none", [], settings.features.channels)
    pretrained = dict(network.pretrained or {})
    pretrained["head"] = pretrained["head"].at[:, pieces.markers[FINISH]].set(0)  # It never ends.
    fixed = Fixed(network.template.initial_weights(0), normaliser, pretrained)
    before, after = _grids(settings, 1)
    inputs = jax.device_put((fixed, Inputs(before, after, _proposals(settings, 1))))
    assert END not in np.asarray(network.search(*inputs, 1))
    return {"vlm_greedy_s": _time(lambda: network.search(*inputs, 1), options.repeats)[0]}


def vlm_tower(options: Options, settings: Settings, pieces: Pieces) -> Figures:
    """One picture, at the 64 tokens that SmolVLM was trained on."""
    architecture = architecture_of(source := settings.language_model)
    side = 8 * architecture.block * architecture.tower.patch
    picture = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    return {"vlm_tower_s": _time(lambda: look_at(source, [picture]), options.repeats)[0]}


def language_model(case: str, options: Options) -> Figures:
    """With the real one, which is downloaded; or for "quick", with a toy."""
    with tempfile.TemporaryDirectory() as folder:
        flags: dict[str, Any] = {"max_length": _VLM_TOKENS}
        if options.preset == "quick":
            toy = write_language_model(Path(folder, "toy"))
            flags |= {"language_model": str(toy), "picture_tokens": 4}
        settings = _settings(options, "pairs", "vlm", **flags)
        config: Any = settings.model_config
        return globals()[case](options, settings, config.tokenizer())


def host_step(options: Options) -> Figures:
    """What the host does for a DIRL step of 128 pairs whose features are on the devices.

    The model has all its arrays, but narrow ones: their number counts here, and not their size.
    """
    narrow = {"width": 16, "feed_forward": 16, "word_width": 8, "backbone": "resnet18", "stage": 1}
    settings = _settings(options, "clevr_dc", "dirl", image_height=16, image_width=16, **narrow)
    network, devices = Network(settings, _CLEVR_WORDS), parallel.make_parallel(options.parallel)
    step, pairs = make_step(network), 4096
    tokens = np.full((pairs, _CLEVR_TOKENS), UNKNOWN + 1, np.int32)
    sizes: dict[str, Any] = {"batch_size": 128, "captions_per_pair": 1, "visits": 1}
    plan = BatchPlan(tokens, [1] * pairs, group_by_length=False, seed=0, **sizes)
    constants = Constants(fit_normaliser("none", [], settings.features.channels))
    table = Table(_grids(settings, pairs)[0], np.arange(pairs))
    held = devices.hold(constants, table)
    state = parallel.first_state(devices, network.template.initial_weights(0), step.optimizer)
    compiled, seconds, queued = devices.compile(on_packed(step), state), [], []
    for number in range(1, 11 + 24 * options.repeats):
        start = time.thread_time()  # which leaves out the wait for the device
        numbers, captions = plan(number)
        batch = Batch(numbers, numbers[::-1], captions, numbers, numbers > 0)
        state, metrics = compiled(state, held, devices.place_batch(batch), np.int32(number))
        queued.append(metrics)
        for _ in range(losses_due(len(queued), table)):
            queued.pop(0).read()
        seconds.append(time.thread_time() - start)
    return {"host_step_ms": 1000 * statistics.mean(seconds[10:])}  # once the queue is full


def features(name: str, options: Options) -> Figures:
    backbone = _BACKBONES[name]
    spec = FeatureSpec(backbone, 224, 224)
    extractor = Extractor(spec, random_weights(backbone.weight_shapes()))
    count = max(12, 8 * extractor.batch_size * jax.local_device_count())
    images = list(np.random.default_rng(0).integers(0, 256, (count, 224, 224, 3), np.uint8))
    seconds, compile_seconds = _time(lambda: extractor(images), options.repeats)
    return {f"{name}_s_per_image": seconds / count, f"{name}_compile_s": compile_seconds}


def device(options: Options) -> dict[str, Any]:
    kind = jax.devices()[0].device_kind
    return {"device": kind, "devices": jax.device_count(), "jax": jax.__version__}


def measure(case: str, options: dict[str, Any]) -> dict[str, Any]:
    if case in _TRAINING or case in _BACKBONES:
        return (training if case in _TRAINING else features)(case, Options(**options))
    if case.startswith("vlm"):
        return language_model(case, Options(**options))
    return globals()[case](Options(**options))
