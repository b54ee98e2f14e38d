"""A language model's sizes, from the config.json that comes with it. No JAX is imported."""

import functools
import json
from dataclasses import dataclass
from typing import Any

from diffjax.backbones.architectures import VitArchitecture
from diffjax.errors import WeightsError
from diffjax.models.language.source import USUAL, model_file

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
        cuts_positions=True,  # which keeps small print legible, and resizing the table does not
    )
