"""A language model's sizes, from the config.json that comes with it. No JAX is imported."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffjax.backbones.catalog import VitArchitecture
from diffjax.backbones.weights import hub_file
from diffjax.errors import WeightsError

USUAL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_REVISIONS = {
    USUAL: "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    "HuggingFaceTB/SmolVLM-500M-Instruct": "753c1752602b5e739af7a7fa6947a635051897a3",
}
# A config leaves out what equals the defaults of the transformers library.
_TEXT_DEFAULTS = {"num_attention_heads": 32, "num_hidden_layers": 32, "rms_norm_eps": 1e-6}
_TOWER_DEFAULTS = {
    **{"hidden_size": 1152, "intermediate_size": 3072, "num_hidden_layers": 12},
    **{"num_attention_heads": 16, "patch_size": 32, "image_size": 224, "layer_norm_eps": 1e-6},
}


@dataclass(frozen=True)
class LlamaArchitecture:
    pieces: int  # the size of its vocabulary
    width: int
    hidden: int
    layers: int
    heads: int
    key_heads: int
    head_width: int
    rotary_base: float
    epsilon: float


@dataclass(frozen=True)
class Architecture:
    llama: LlamaArchitecture
    tower: VitArchitecture
    block: int  # so many patches a side are joined into one token

    @property
    def token_pixels(self) -> int:
        """The side of the square that one token shows."""
        return self.block * self.tower.patch

    @property
    def tokens_a_side(self) -> int:
        """Of the pictures that it was trained on."""
        return self.tower.positions // self.block


def model_file(source: str, name: str) -> Path:
    """`source` is a folder or OWNER/NAME[@REVISION]."""
    is_pinned = source in _REVISIONS and not Path(source).is_dir()
    try:
        return hub_file(f"{source}@{_REVISIONS[source]}" if is_pinned else source, name)
    except WeightsError as error:
        raise WeightsError(
            f"{error} Give --language_model a folder with a SmolVLM's config.json, "
            "tokenizer.json and model.safetensors."
        ) from error


@functools.cache
def architecture_of(source: str) -> Architecture:
    path = model_file(source, "config.json")
    try:
        config = json.loads(path.read_bytes())
        kinds = config["model_type"], config["text_config"].get("model_type", "llama")
        if kinds[0] in ("idefics3", "smolvlm") and kinds[1] == "llama":
            llama = _llama(_TEXT_DEFAULTS | config["text_config"])
            tower = _tower(_TOWER_DEFAULTS | config["vision_config"])
            return Architecture(llama, tower, config.get("scale_factor", 2))
        problem = "it describes {} with {}".format(*kinds)
    except KeyError as error:
        problem = f"it has no {error}"
    except (ValueError, TypeError, AttributeError) as error:
        problem = str(error)
    raise WeightsError(f"{path} is not the config of a SmolVLM: {problem}. Try {USUAL}.")


def _llama(config: dict[str, Any]) -> LlamaArchitecture:
    rotary = config | (config.get("rope_parameters") or {})
    if config.get("rope_scaling") or rotary.get("rope_type", "default") != "default":
        raise ValueError("it scales its rotary positions")
    width, heads = config["hidden_size"], config["num_attention_heads"]
    return LlamaArchitecture(
        config["vocab_size"],
        width,
        config["intermediate_size"],
        config["num_hidden_layers"],
        heads,
        config.get("num_key_value_heads") or heads,
        config.get("head_dim") or width // heads,
        rotary.get("rope_theta", 10_000),
        config["rms_norm_eps"],
    )


def _tower(config: dict[str, Any]) -> VitArchitecture:
    patch, width = config["patch_size"], config["hidden_size"]
    return VitArchitecture(
        "siglip",
        patch,
        width,
        config["num_hidden_layers"],
        config["num_attention_heads"],
        config["image_size"] // patch,
        "tanh_gelu",
        config["layer_norm_eps"],
        class_token=False,
        expansion=config["intermediate_size"] / width,
    )
