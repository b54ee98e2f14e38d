"""The names and layouts of the authors' PyTorch weights, translated to ours.

JAX's arrays pass through as NumPy's do, so that gradients can be compared in the authors' layout.
"""

from collections.abc import Sequence
from typing import Any

from diffjax.models.interface import Shapes
from diffjax.records import Weights

VISUAL_WORDS = "encoder.multi_head_image_embedding"


def count(theirs: Weights, prefix: str) -> int:
    """Of the numbered modules in a list."""
    return len({k.removeprefix(prefix).split(".")[0] for k in theirs if k.startswith(prefix)})


class Translation:
    """Each method takes our module's name, and then theirs."""

    def __init__(self, theirs: Weights):
        self.theirs = theirs
        self.ours: Weights = {}

    def affine(self, ours: str, weight: Any, bias: Any) -> None:
        self.ours[f"{ours}.kernel"] = weight.reshape(len(weight), -1).T
        self.ours[f"{ours}.bias"] = bias

    def linear(self, ours: str, theirs: str) -> None:
        self.affine(ours, self.theirs[f"{theirs}.weight"], self.theirs[f"{theirs}.bias"])

    def joined(self, owner: str, names: Sequence[str], weight: str, bias: str) -> None:
        biases = self.theirs[bias].reshape(len(names), -1)
        weights = self.theirs[weight].reshape(*biases.shape, -1)
        for name, *both in zip(names, weights, biases, strict=True):
            self.affine(f"{owner}.{name}", *both)

    def norm(self, ours: str, theirs: str) -> None:
        self.ours[f"{ours}.scale"] = self.theirs[f"{theirs}.weight"]
        self.ours[f"{ours}.bias"] = self.theirs[f"{theirs}.bias"]

    def embedding(self, ours: str, theirs: str, rows: int | None = None) -> None:
        self.ours[f"{ours}.embedding"] = self.theirs[f"{theirs}.weight"][:rows]

    def positions(self, grid: tuple[int, int]) -> None:
        self.embedding("positions.rows", "encoder.h_embedding", grid[0])
        self.embedding("positions.columns", "encoder.w_embedding", grid[1])

    def attention(self, ours: str, theirs: str) -> None:
        names = ("query", "key", "value")
        self.joined(ours, names, f"{theirs}.in_proj_weight", f"{theirs}.in_proj_bias")
        self.linear(f"{ours}.output", f"{theirs}.out_proj")

    def feed_forward(self, layer: str, owner: str, expand: str, contract: str, norm: str) -> None:
        self.linear(f"{layer}.feed_forward.network.expand", f"{owner}.{expand}")
        self.linear(f"{layer}.feed_forward.network.contract", f"{owner}.{contract}")
        self.norm(f"{layer}.feed_forward.residual.norm", f"{owner}.{norm}")

    def cross_encoder(self) -> None:
        for i in range(count(self.theirs, "encoder.transformer.")):
            ours, theirs = f"encoder.layers.{i}", f"encoder.transformer.{i}"
            self.attention(f"{ours}.attention", f"{theirs}.attention")
            self.norm(f"{ours}.residual.norm", f"{theirs}.norm1")

    def post_norm_decoder(self, prefix: str, self_attention: str, cross_attention: str) -> None:
        for i in range(count(self.theirs, prefix)):
            ours, theirs = f"speaker.decoder.layers.{i}", f"{prefix}{i}"
            self.attention(f"{ours}.self_attention", f"{theirs}.{self_attention}")
            self.attention(f"{ours}.cross_attention", f"{theirs}.{cross_attention}")
            self.norm(f"{ours}.self_residual.norm", f"{theirs}.norm1")
            self.norm(f"{ours}.cross_residual.norm", f"{theirs}.norm2")
            self.feed_forward(ours, theirs, "linear1", "linear2", "norm3")


def diff(theirs: Weights, shapes: Shapes) -> Weights:
    t = Translation(theirs)
    for i in range(count(theirs, f"{VISUAL_WORDS}.attention_networks.")):
        head = f"{VISUAL_WORDS}.attention_networks.{i}.0"
        t.ours[f"attention.heads.{i}.gamma"] = theirs[f"{head}.gamma"][0]
        for name in ("query", "key", "value"):
            t.linear(f"attention.heads.{i}.{name}", f"{head}.{name}_conv")
    weight = theirs[f"{VISUAL_WORDS}.visual_word_net.weight"]
    cell_first = weight.reshape(len(weight), shapes.channels, -1).swapaxes(1, 2)
    t.affine("to_word", cell_first, theirs[f"{VISUAL_WORDS}.visual_word_net.bias"])

    def attention(layer: str, kind: str, source: str) -> None:
        ours = f"{layer}.{kind}attention"
        t.linear(f"{ours}.query", f"{source}.cast_queries")
        both = f"{source}.cast_keys_values"
        t.joined(ours, ("key", "value"), f"{both}.weight", f"{both}.bias")
        t.linear(f"{ours}.output", f"{source}.cast_output")
        t.norm(f"{layer}.{kind}residual.norm", f"{source}.layer_norm")

    stacks = (("encoder", "encoder", [""]), ("speaker.decoder", "decoder", ["self_", "cross_"]))
    for ours, stack, kinds in stacks:
        for i in range(count(theirs, f"{stack}.{stack}_layers.")):
            layer, source = f"{ours}.layers.{i}", f"{stack}.{stack}_layers.{i}"
            for j, kind in enumerate(kinds):
                attention(layer, kind, f"{source}.{j}")
            t.feed_forward(layer, f"{source}.{len(kinds)}", "fc1", "fc2", "layer_norm")
        t.norm(f"{ours}.norm", f"{stack}.layer_norm")
    t.embedding("speaker.embedding", "decoder.embedding")
    t.ours["speaker.output_bias"] = theirs["decoder.fc.bias"]
    return t.ours


def dirl(theirs: Weights, shapes: Shapes) -> Weights:
    t = Translation(theirs)
    t.linear("projection", "encoder.img.0")
    t.positions(shapes.grid)
    t.linear("mlp.expand", "encoder.mlp.0")
    t.linear("mlp.contract", "encoder.mlp.3")
    t.cross_encoder()
    t.linear("to_memory", "decoder.core.embed_fc.0")
    t.embedding("speaker.embedding", "decoder.core.embed")
    t.linear("speaker.widen", "decoder.core.fc.0")
    if "decoder.core.fc.1.weight" in theirs:
        t.norm("memory_norm", "decoder.core.embed_fc.1")
        t.norm("speaker.word_norm", "decoder.core.fc.1")
    t.post_norm_decoder("decoder.core.layer.", "self_att", "cross_att")
    t.linear("speaker.output", "decoder.logit")
    return t.ours
