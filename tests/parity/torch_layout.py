"""The authors' parameter names and layouts, translated to ours.

The translations are differentiable, so that gradients are compared in the authors' layout.
"""

from pathlib import Path

import jax.numpy as jnp
import numpy as np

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


class Translation:
    def __init__(self, theirs):
        self.theirs = theirs
        self.ours = {}

    def count(self, prefix):
        return len(
            {k.removeprefix(prefix).split(".")[0] for k in self.theirs if k.startswith(prefix)}
        )

    def affine(self, ours, weight, bias):
        self.ours[f"{ours}.kernel"] = weight.reshape(len(weight), -1).T
        self.ours[f"{ours}.bias"] = bias

    def linear(self, ours, theirs):
        self.affine(ours, self.theirs[f"{theirs}.weight"], self.theirs[f"{theirs}.bias"])

    def joined(self, owner, names, weight, bias):
        weights = jnp.split(self.theirs[weight], len(names))
        biases = jnp.split(self.theirs[bias], len(names))
        for name, *both in zip(names, weights, biases, strict=True):
            self.affine(f"{owner}.{name}", *both)

    def norm(self, ours, theirs):
        self.ours[f"{ours}.scale"] = self.theirs[f"{theirs}.weight"]
        self.ours[f"{ours}.bias"] = self.theirs[f"{theirs}.bias"]

    def embedding(self, ours, theirs, rows=None):
        self.ours[f"{ours}.embedding"] = self.theirs[f"{theirs}.weight"][:rows]

    def positions(self, grid):
        self.embedding("positions.rows", "encoder.h_embedding", grid[0])
        self.embedding("positions.columns", "encoder.w_embedding", grid[1])

    def attention(self, ours, theirs):
        names = ("query", "key", "value")
        self.joined(ours, names, f"{theirs}.in_proj_weight", f"{theirs}.in_proj_bias")
        self.linear(f"{ours}.output", f"{theirs}.out_proj")

    def feed_forward(self, layer, expand, contract, norm):
        self.linear(f"{layer}.feed_forward.network.expand", expand)
        self.linear(f"{layer}.feed_forward.network.contract", contract)
        self.norm(f"{layer}.feed_forward.residual.norm", norm)

    def cross_encoder(self):
        for i in range(self.count("encoder.transformer.")):
            ours, theirs = f"encoder.layers.{i}", f"encoder.transformer.{i}"
            self.attention(f"{ours}.attention", f"{theirs}.attention")
            self.norm(f"{ours}.residual.norm", f"{theirs}.norm1")
            if f"{theirs}.linear1.weight" in self.theirs:
                self.feed_forward(ours, *(f"{theirs}.{n}" for n in ("linear1", "linear2", "norm2")))

    def post_norm_decoder(self, prefix, self_attention, cross_attention):
        for i in range(self.count(prefix)):
            ours, theirs = f"speaker.decoder.layers.{i}", f"{prefix}{i}"
            self.attention(f"{ours}.self_attention", f"{theirs}.{self_attention}")
            self.attention(f"{ours}.cross_attention", f"{theirs}.{cross_attention}")
            self.norm(f"{ours}.self_residual.norm", f"{theirs}.norm1")
            self.norm(f"{ours}.cross_residual.norm", f"{theirs}.norm2")
            self.feed_forward(ours, *(f"{theirs}.{n}" for n in ("linear1", "linear2", "norm3")))

    def lstm(self, ours, theirs):
        both = [self.theirs[f"{theirs}.weight_{side}"] for side in ("ih", "hh")]
        bias = self.theirs[f"{theirs}.bias_ih"] + self.theirs[f"{theirs}.bias_hh"]
        self.affine(f"{ours}.gates", jnp.concatenate(both, 1), bias)


def diff(theirs, shapes):
    t = Translation(theirs)
    images = "encoder.multi_head_image_embedding"
    for i in range(t.count(f"{images}.attention_networks.")):
        head = f"{images}.attention_networks.{i}.0"
        t.ours[f"attention.heads.{i}.gamma"] = theirs[f"{head}.gamma"][0]
        for name in ("query", "key", "value"):
            t.linear(f"attention.heads.{i}.{name}", f"{head}.{name}_conv")
    weight = theirs[f"{images}.visual_word_net.weight"]
    cell_first = weight.reshape(len(weight), shapes.channels, -1).swapaxes(1, 2)
    t.affine("to_word", cell_first, theirs[f"{images}.visual_word_net.bias"])

    def attention(layer, kind, source):
        ours = f"{layer}.{kind}attention"
        t.linear(f"{ours}.query", f"{source}.cast_queries")
        both = f"{source}.cast_keys_values"
        t.joined(ours, ("key", "value"), f"{both}.weight", f"{both}.bias")
        t.linear(f"{ours}.output", f"{source}.cast_output")
        t.norm(f"{layer}.{kind}residual.norm", f"{source}.layer_norm")

    stacks = (("encoder", "encoder", [""]), ("speaker.decoder", "decoder", ["self_", "cross_"]))
    for ours, stack, kinds in stacks:
        for i in range(t.count(f"{stack}.{stack}_layers.")):
            layer, source = f"{ours}.layers.{i}", f"{stack}.{stack}_layers.{i}"
            for j, kind in enumerate(kinds):
                attention(layer, kind, f"{source}.{j}")
            last = f"{source}.{len(kinds)}"
            t.feed_forward(layer, f"{last}.fc1", f"{last}.fc2", f"{last}.layer_norm")
        t.norm(f"{ours}.norm", f"{stack}.layer_norm")
    t.embedding("speaker.embedding", "decoder.embedding")
    t.ours["speaker.output_bias"] = theirs["decoder.fc.bias"]
    return t.ours


def dirl(theirs, shapes):
    t = Translation(theirs)
    t.linear("projection", "encoder.img.0")
    t.positions(shapes.grid)
    t.linear("mlp.expand", "encoder.mlp.0")
    t.linear("mlp.contract", "encoder.mlp.3")
    t.cross_encoder()
    t.linear("to_memory", "decoder.core.embed_fc.0")
    t.norm("memory_norm", "decoder.core.embed_fc.1")
    t.embedding("speaker.embedding", "decoder.core.embed")
    t.linear("speaker.widen", "decoder.core.fc.0")
    t.norm("speaker.word_norm", "decoder.core.fc.1")
    t.post_norm_decoder("decoder.core.layer.", "self_att", "cross_att")
    t.linear("speaker.output", "decoder.logit")
    return t.ours


def mccformers(theirs, shapes):
    t = Translation(theirs)
    t.linear("projection", "encoder.projection")
    t.positions(shapes.grid)
    t.cross_encoder()
    t.embedding("speaker.embedding", "decoder.vocab_embedding")
    t.post_norm_decoder("decoder.transformer.layers.", "self_attn", "multihead_attn")
    t.linear("speaker.output", "decoder.wdc")
    return t.ours


def duda(theirs, shapes):
    t = Translation(theirs)
    t.linear("map_hidden", "encoder.embed.0")
    t.norm("map_norm", "encoder.embed.1")
    t.linear("map_output", "encoder.att")
    t.embedding("embedding", "decoder.embed.0")
    t.linear("summary", "decoder.core.embed.0")
    t.lstm("chooser", "decoder.core.module_att_lstm")
    t.linear("choice", "decoder.core.weight_fc.0")
    t.lstm("talker", "decoder.core.lang_lstm")
    t.linear("output", "decoder.logit")
    return t.ours
