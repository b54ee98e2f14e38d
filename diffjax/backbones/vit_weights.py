"""A vision transformer's weights, from a file with the names that transformers gives them."""

from collections.abc import Callable

import numpy as np

from diffjax.backbones.architectures import VitArchitecture
from diffjax.backbones.vit import vit_template
from diffjax.backbones.weights import WeightsFile
from diffjax.records import Weights

# Ours: (DINOv2's, SigLIP's and CLIP's).
_NAMES = {
    "patches": ("embeddings.patch_embeddings.projection", "embeddings.patch_embedding"),
    "positions": ("embeddings.position_embeddings", "embeddings.position_embedding.weight"),
    "class_token": ("embeddings.cls_token", "embeddings.class_embedding"),
    "first_norm": ("", "pre_layrnorm"),
    "last_norm": ("layernorm", "post_layernorm"),
    "layers": ("encoder.layer", "encoder.layers"),
    "attention_norm": ("norm1", "layer_norm1"),
    "attention.query": ("attention.attention.query", "self_attn.q_proj"),
    "attention.key": ("attention.attention.key", "self_attn.k_proj"),
    "attention.value": ("attention.attention.value", "self_attn.v_proj"),
    "attention.output": ("attention.output.dense", "self_attn.out_proj"),
    "attention_gain": ("layer_scale1.lambda1", ""),
    "feed_forward_norm": ("norm2", "layer_norm2"),
    "expand": ("mlp.fc1", "mlp.fc1"),
    "contract": ("mlp.fc2", "mlp.fc2"),
    "feed_forward_gain": ("layer_scale2.lambda1", ""),
}
_ARRAYS = {"kernel": "weight", "scale": "weight", "bias": "bias"}
# The text tower, the heads, and what only pretraining uses. CLIP's last norm belongs to its head.
_SPARE = (
    *("text_model.*", "text_projection.*", "logit_scale", "logit_bias"),
    *("head.*", "classifier.*", "visual_projection.*", "post_layernorm.*"),
    *("embeddings.mask_token", "embeddings.position_ids"),
)


def transformers_name(ours: str, family: str) -> str:
    column = int(family != "dinov2")
    parts = ours.split(".")
    layer = [_NAMES[parts.pop(0)][column], parts.pop(0)] if parts[0] == "layers" else []
    array = [_ARRAYS[parts.pop()]] if parts[-1] in _ARRAYS else []
    return ".".join([*layer, _NAMES[".".join(parts)][column], *array])


def load_vit_weights(architecture: VitArchitecture, depth: int, source: str) -> Weights:
    """From a file, a folder or a hub name. A text tower in the file is left there."""
    family = architecture.family
    file = WeightsFile(source, family, prefixes=("vision_model.", "dinov2."))
    weights = vit_weights_in(file.read, architecture, depth)
    layers = _NAMES["layers"][family != "dinov2"]
    file.require_all_read(
        [*_SPARE, *(f"{layers}.{i}.*" for i in range(depth, architecture.layers))]
    )
    return weights


def vit_weights_in(
    tensor: Callable[[str, tuple[int, ...]], np.ndarray], architecture: VitArchitecture, depth: int
) -> Weights:
    """`tensor` gives the array of a name and a shape."""
    width, patch = architecture.width, architecture.patch

    def read(ours: str, *shape: int) -> np.ndarray:
        return tensor(transformers_name(ours, architecture.family), shape)

    side, first = architecture.positions, int(architecture.class_token)
    table = read("positions", first + side**2, width)
    kernel = read("patches.kernel", width, 3, patch, patch)
    weights = {
        "positions": table[first:].reshape(side, side, width),
        "patches.kernel": kernel.transpose(2, 3, 1, 0).reshape(-1, width),
    }
    if architecture.class_token:
        weights["class_token"] = read("class_token", width) + table[0]
    if not architecture.patch_bias:
        weights["patches.bias"] = np.zeros(width, np.float32)
    for name, wanted in vit_template(architecture, depth).shapes.items():
        if name not in weights:
            weights[name] = read(name, *wanted.shape[::-1]).T
    return {name: np.ascontiguousarray(array) for name, array in weights.items()}
