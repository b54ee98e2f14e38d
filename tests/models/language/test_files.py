import json

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from diffjax.errors import WeightsError
from diffjax.models.language.architecture import architecture_of
from diffjax.models.language.pieces import FIRST_PIECE, Pieces
from diffjax.models.language.source import pieces_of
from diffjax.models.language.weights import llama_weights, tower_weights
from diffjax.text.tokenizer import one_line
from diffjax.workflows.diagnostics.checks.toy_language_model import MARKERS, write_language_model
from tests import hub


def test_weights_in_several_files_equal_those_in_one(language_model, tmp_path):
    parted = str(write_language_model(tmp_path / "parted", files=3))
    for read in (llama_weights, tower_weights):
        jax.tree.map(np.testing.assert_array_equal, read(parted), read(language_model))


@pytest.mark.parametrize(
    ("file", "edit", "read", "cause"),
    [
        ("config.json", {"model_type": "qwen2_vl"}, architecture_of, "describes qwen2_vl"),
        ("config.json", {"text_config": {}}, architecture_of, "has no 'hidden_size'"),
        ("config.json", b"<html>", architecture_of, "not the config of a SmolVLM"),
        ("config.json", {"scale_factor": 4}, tower_weights, "proj.weight has the shape"),
        ("tokenizer.json", b"{", pieces_of, "not a tokenizer"),
        ("tokenizer.json", {"added_tokens": []}, pieces_of, "has no <end_of_utterance>"),
        ("model.safetensors", b"cut short", llama_weights, "not a readable safetensors"),
        ("model.safetensors", None, llama_weights, "has no model.safetensors.*--language_model"),
    ],
)
def test_a_wrong_or_damaged_file_is_named(tmp_path, file, edit, read, cause):
    path = write_language_model(tmp_path / "model") / file
    if isinstance(edit, dict):
        edit = json.dumps(json.loads(path.read_bytes()) | edit).encode()
    path.write_bytes(edit) if edit else path.unlink()
    with pytest.raises(WeightsError, match=cause) as error:
        read(str(path.parent))
    assert "--backbone" not in str(error.value)


@given(st.lists(st.text() | st.sampled_from([*MARKERS, "€2,020.00", "Привет", "价格"])))
def test_a_caption_keeps_its_case_digits_and_script_and_holds_no_marker(language_model, parts):
    pieces, text = pieces_of(language_model), " ".join(parts).replace("\ufffd", "")
    tokens = pieces.tokens_of(text)
    assert pieces.text_of([*tokens, *tokens]) == one_line(text)
    assert not {token - FIRST_PIECE for token in tokens} & set(pieces.markers.values())


def test_padding_and_truncation_in_a_tokenizers_file_are_not_applied(language_model):
    plain = pieces_of(language_model)
    padded = Tokenizer.from_str(plain.saved)
    padded.enable_padding(length=64)
    padded.enable_truncation(2)
    assert Pieces(padded.to_str()).tokens_of("a red box") == plain.tokens_of("a red box")


@pytest.mark.parametrize(("status", "advice"), [(429, "Try again later"), (401, "a valid token")])
def test_a_hubs_refusal_gets_its_own_advice(monkeypatch, tmp_path, status, advice):
    monkeypatch.setattr("time.sleep", lambda _: None)  # between the client's own retries
    with hub.serving(monkeypatch, tmp_path) as server, pytest.raises(WeightsError, match=advice):
        server.refusal = status
        pieces_of(f"owner/refused-{status}")
