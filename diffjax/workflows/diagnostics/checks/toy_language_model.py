"""A SmolVLM with random weights and toy sizes, in the files that transformers writes."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from diffjax.models.language.source import AROUND, BEGIN, FINISH, WHOLE

MARKERS = [BEGIN, FINISH, AROUND, WHOLE]
_WIDTH, _TOWER, _HIDDEN, _PIECES = 48, 16, 64, 320


def _tokenizer() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=310, initial_alphabet=alphabet, show_progress=False)
    words = " Box appeared vanished 箱\nAssistant: What changed? User"
    tokenizer.train_from_iterator([words], trainer)
    tokenizer.add_special_tokens(MARKERS)
    return tokenizer


def _shapes() -> dict[str, tuple[int, ...]]:
    tower, layer = "model.vision_model.", "model.vision_model.encoder.layers.0."
    with_bias: dict[str, tuple[int, ...]] = {
        f"{tower}embeddings.patch_embedding": (_TOWER, 3, 4, 4),
        f"{tower}post_layernorm": (_TOWER,),
        **{f"{layer}layer_norm{n}": (_TOWER,) for n in (1, 2)},
        **{f"{layer}self_attn.{x}_proj": (_TOWER, _TOWER) for x in ("q", "k", "v", "out")},
        f"{layer}mlp.fc1": (24, _TOWER),
        f"{layer}mlp.fc2": (_TOWER, 24),
    }
    plain: dict[str, tuple[int, ...]] = {
        f"{tower}embeddings.position_embedding": (64, _TOWER),
        "model.connector.modality_projection.proj": (_WIDTH, 4 * _TOWER),
        "model.text_model.embed_tokens": (_PIECES, _WIDTH),
        "model.text_model.norm": (_WIDTH,),
        "lm_head": (_PIECES, _WIDTH),
    }
    for layer in (f"model.text_model.layers.{n}." for n in range(2)):
        plain |= {
            **{f"{layer}{x}_layernorm": (_WIDTH,) for x in ("input", "post_attention")},
            **{f"{layer}self_attn.{x}_proj": (_WIDTH, _WIDTH) for x in "qo"},
            **{f"{layer}self_attn.{x}_proj": (_WIDTH // 2, _WIDTH) for x in "kv"},
            **{f"{layer}mlp.{x}_proj": (_HIDDEN, _WIDTH) for x in ("gate", "up")},
            f"{layer}mlp.down_proj": (_WIDTH, _HIDDEN),
        }
    weights = {f"{name}.weight": shape for name, shape in (with_bias | plain).items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in with_bias.items()}


def write_language_model(folder: Path, seed: int = 0, files: int = 1) -> Path:
    folder.mkdir(parents=True)
    text = {"hidden_size": _WIDTH, "intermediate_size": _HIDDEN, "vocab_size": _PIECES}
    text |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    tower = {"hidden_size": _TOWER, "intermediate_size": 24, "num_hidden_layers": 1}
    tower |= {"num_attention_heads": 2, "patch_size": 4, "image_size": 32}
    config = {"model_type": "smolvlm", "text_config": text, "vision_config": tower}
    (folder / "config.json").write_text(json.dumps(config))
    _tokenizer().save(str(folder / "tokenizer.json"))
    rng, arrays = np.random.default_rng(seed), {}
    for name, shape in _shapes().items():
        size = np.prod(shape[1:]) ** -0.5 * (3 if name == "lm_head.weight" else 1)
        is_scale = "norm" in name and name.endswith("weight")
        arrays[name] = rng.normal(is_scale, size if shape[1:] else 0.1, shape).astype(np.float32)
    if files == 1:
        save_file(arrays, folder / "model.safetensors")
        return folder
    homes = {name: f"model-{number % files}.safetensors" for number, name in enumerate(arrays)}
    for file in set(homes.values()):
        save_file({k: v for k, v in arrays.items() if homes[k] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    return folder
