"""Every output and gradient of the authors' PyTorch models, at toy size."""

import jax
import numpy as np
import pytest

from diffjax.inference.network import model_template
from diffjax.models.interface import INFERENCE, Shapes
from diffjax.settings.presets import resolve
from diffjax.training.objectives import model_losses
from diffjax.workflows.importing.torch_layout import diff, dirl
from tests.parity import torch_layout
from tests.parity.torch_layout import assert_close


def diff_outputs(model, before, after, tokens):
    attended, weights = model.attention(before, after)
    encoding = model.encode(before, after)
    return {
        "visual_words": model.visual_words(attended),
        "attention": weights,
        "memory": encoding.memory,
        "logits": model.score(encoding, tokens).logits[:, 0],
    }


def dirl_outputs(model, before, after, tokens):
    both = model.embed(before, after)
    differences = both - model.encoder(both)[0]
    scores = model.score(model.encode(before, after), tokens[..., :-1])
    return {
        "difference_before": differences[:, 0],
        "difference_after": differences[:, 1],
        "logits": scores.logits[:, 0],
        "cross_attention": scores.attention[:, 0],
    }


def duda_outputs(model, before, after, tokens):
    encoding = model.encode(before, after)
    scores = model.score(encoding, tokens[..., :-1])
    return {
        "attention_before": encoding.places[:, 0].reshape(before.shape[:3]),
        "attention_after": encoding.places[:, 1].reshape(before.shape[:3]),
        "log_probs": jax.nn.log_softmax(scores.logits[:, 0]),
        "module_weights": scores.attention[:, 0],
    }


def mccformers_outputs(model, before, after, tokens):
    encoding = model.encode(before, after)
    logits = model.score(encoding, tokens[..., :-1]).logits[:, 0]
    return {"memory": encoding.memory, "logits": logits}


TOY = {"width": 16, "attention_heads": 2, "word_width": 10, "map_width": 64, "feed_forward": 64}
TOY_DIFF = {"feed_forward": 32, "encoder_layers": 2, "decoder_layers": 2}
DIFF = (diff, diff_outputs, 0.1)
CASES = {
    "diff_attention_h2": ("diff", TOY_DIFF | {"heads": 2}, *DIFF),
    "diff_attention_h8": ("diff", TOY_DIFF | {"heads": 8}, *DIFF),
    "self_attention_h8": ("self", TOY_DIFF | {"heads": 8}, *DIFF),
    "dirl_ccr": ("dirl", {}, dirl, dirl_outputs, 0.0),
    "duda": ("duda", {}, torch_layout.duda, duda_outputs, 0.0),
    "mccformers_d": ("mccformers", {}, torch_layout.mccformers, mccformers_outputs, 0.0),
}


@pytest.mark.parametrize("file", CASES)
def test_outputs_and_gradients_equal_the_authors(file):
    name, sizes, translate, outputs_of, smoothing = CASES[file]
    case = torch_layout.read(file)
    before, after = case["input"]["before"], case["input"]["after"]
    tokens = case["input"]["tokens"][:, None].astype(np.int32)
    shapes = Shapes(before.shape[1:3], before.shape[3], 23)
    template = model_template(resolve({"model": name, "preset": "paper"} | TOY | sizes), shapes)

    def loss_and_outputs(theirs):
        weights = translate(theirs, shapes)
        assert {k: v.shape for k, v in weights.items()} == {
            k: v.shape for k, v in template.shapes.items()
        }
        model = template.build(weights)
        losses = model_losses(model, before, after, tokens, INFERENCE, smoothing)
        return losses["loss"], losses | outputs_of(model, before, after, tokens)

    with jax.default_matmul_precision("highest"):
        gradients, outputs = jax.jit(jax.grad(loss_and_outputs, has_aux=True))(case["param"])

    for key, expected in case["output"].items():
        actual = np.asarray(outputs[key])
        if key == "logits" and "lengths" in case["input"]:
            real = tokens[:, 0] != 0  # the authors' logits at padding mean nothing
            actual, expected = actual[real], expected[real]
        assert_close(actual, expected, key)
    assert case["grad"].keys() == gradients.keys()
    for key, expected in case["grad"].items():
        assert_close(gradients[key], expected, f"gradient of {key}")
