"""A SmolVLM's weights, from files with the names that transformers gives them."""

import jax
import numpy as np

from diffjax.backbones.vit import narrowed_layers
from diffjax.backbones.vit_weights import vit_weights_in
from diffjax.backbones.weights import WeightsFile
from diffjax.layers.products import narrowed
from diffjax.models.language.architecture import architecture_of
from diffjax.models.language.source import weights_files
from diffjax.records import Weights
from diffjax.threads import loaded_once


class _Files:
    def __init__(self, source: str):
        prefixes = ("model.vision_model.", "model.text_model.", "model.")
        self._files = [
            WeightsFile(str(path), "SmolVLM", prefixes, "language_model")
            for path in weights_files(source)
        ]

    def read(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        return next((x for x in self._files if name in x), self._files[0]).read(name, shape)


def tower_weights(source: str) -> Weights:
    architecture, files = architecture_of(source), _Files(source)
    tower = architecture.tower
    shape = architecture.llama.width, tower.width * architecture.block**2
    connector = files.read("connector.modality_projection.proj.weight", shape).T
    weights = narrowed_layers(vit_weights_in(files.read, tower, tower.layers))
    return weights | {"connector": narrowed(connector)}


@loaded_once
def llama_weights(source: str) -> Weights:
    sizes, files = architecture_of(source).llama, _Files(source)
    width, hidden = sizes.width, sizes.hidden
    queries, keys = sizes.heads * sizes.head_width, sizes.key_heads * sizes.head_width
    # Ours: their module, the size of its input, and the matrices that are joined with their sizes.
    matrices = {
        "attend": ("self_attn", width, {"q": queries, "k": keys, "v": keys}),
        "output": ("self_attn", queries, {"o": width}),
        "expand": ("mlp", width, {"gate": hidden, "up": hidden}),
        "contract": ("mlp", hidden, {"down": width}),
    }
    norms = {"attention_norm": "input_layernorm", "feed_forward_norm": "post_attention_layernorm"}

    def read(name: str, *shape: int) -> np.ndarray:
        return files.read(f"{name}.weight", shape)

    weights = {
        "embedding": jax.device_put(read("embed_tokens", sizes.pieces, width)),
        "head": jax.device_put(narrowed(read("lm_head", sizes.pieces, width).T)),
        "norm": jax.device_put(read("norm", width)),
    }
    for layer in (f"layers.{number}" for number in range(sizes.layers)):
        for ours, theirs in norms.items():
            weights[f"{layer}.{ours}"] = jax.device_put(read(f"{layer}.{theirs}", width))
        for ours, (module, inputs, parts) in matrices.items():
            joined = [read(f"{layer}.{module}.{k}_proj", n, inputs) for k, n in parts.items()]
            matrix = narrowed(np.concatenate(joined).T)
            weights[f"{layer}.matrices.{ours}"] = jax.device_put(matrix)
    return weights
