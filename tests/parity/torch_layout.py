"""The recorded arrays, and the layouts of the baselines, whose checkpoints nothing imports."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np

from diffjax.workflows.importing.torch_layout import Translation, count

DATA = Path(__file__).parent / "data"


def read(name):
    """{"input": {...}, "param": {...}, "output": {...}, "grad": {...}}"""
    groups = {}
    for key, array in np.load(DATA / f"{name}.npz").items():
        group, _, rest = key.partition("/")
        groups.setdefault(group, {})[rest] = array
    return groups


def assert_close(actual, expected, name):
    assert np.shape(actual) == expected.shape, name
    error = np.abs(np.asarray(actual) - expected).max()
    assert error <= 1e-4 * np.abs(expected).max() + 1e-6, f"{name}: off by {error}"


def mccformers(theirs, shapes):
    t = Translation(theirs)
    t.linear("projection", "encoder.projection")
    t.positions(shapes.grid)
    t.cross_encoder()
    for i in range(count(theirs, "encoder.transformer.")):
        layers = f"encoder.layers.{i}", f"encoder.transformer.{i}"
        t.feed_forward(*layers, "linear1", "linear2", "norm2")
    t.embedding("speaker.embedding", "decoder.vocab_embedding")
    t.post_norm_decoder("decoder.transformer.layers.", "self_attn", "multihead_attn")
    t.linear("speaker.output", "decoder.wdc")
    return t.ours


def duda(theirs, shapes):
    def lstm(ours, cell):
        both = [theirs[f"{cell}.weight_{side}"] for side in ("ih", "hh")]
        bias = theirs[f"{cell}.bias_ih"] + theirs[f"{cell}.bias_hh"]
        t.affine(f"{ours}.gates", jnp.concatenate(both, 1), bias)

    t = Translation(theirs)
    t.linear("map_hidden", "encoder.embed.0")
    t.norm("map_norm", "encoder.embed.1")
    t.linear("map_output", "encoder.att")
    t.embedding("embedding", "decoder.embed.0")
    t.linear("summary", "decoder.core.embed.0")
    lstm("chooser", "decoder.core.module_att_lstm")
    t.linear("choice", "decoder.core.weight_fc.0")
    lstm("talker", "decoder.core.lang_lstm")
    t.linear("output", "decoder.logit")
    return t.ours
