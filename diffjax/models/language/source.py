"""A language model's files, in a folder or on the hub. No JAX is imported."""

import functools
import hashlib
import json
from pathlib import Path

from diffjax.backbones.weights import HubRefusal, hub_file
from diffjax.errors import WeightsError
from diffjax.models.language.pieces import Pieces

USUAL = "HuggingFaceTB/SmolVLM-256M-Instruct"
NAMING = "HuggingFaceTB/SmolVLM-500M-Instruct"  # which, untrained, names things better
_REVISIONS = {
    USUAL: "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    NAMING: "753c1752602b5e739af7a7fa6947a635051897a3",
}
BEGIN, FINISH = "<|im_start|>", "<end_of_utterance>"
AROUND, WHOLE = "<fake_token_around_image>", "<global-img>"


def model_file(source: str, name: str) -> Path:
    """`source` is a folder or OWNER/NAME[@REVISION]."""
    is_pinned = source in _REVISIONS and not Path(source).is_dir()
    try:
        return hub_file(f"{source}@{_REVISIONS[source]}" if is_pinned else source, name)
    except HubRefusal:
        raise
    except WeightsError as error:
        raise WeightsError(
            f"{error} Give --language_model a folder with a SmolVLM's config.json, "
            "tokenizer.json and model.safetensors."
        ) from error


@functools.cache
def weights_files(source: str) -> list[Path]:
    try:
        return [model_file(source, "model.safetensors")]
    except WeightsError as whole:  # The family's larger members come in several files.
        try:
            index = json.loads(model_file(source, "model.safetensors.index.json").read_bytes())
        except WeightsError:
            raise whole from None
    return [model_file(source, name) for name in sorted(set(index["weight_map"].values()))]


@functools.cache
def digest_of(source: str) -> str:
    """Of its weights, wherever they lie."""
    digest = hashlib.sha256()
    for path in weights_files(source):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@functools.cache
def pieces_of(source: str) -> Pieces:
    path = model_file(source, "tokenizer.json")
    try:
        pieces = Pieces(path.read_text("utf-8"))
    except ValueError as error:
        raise WeightsError(f"{path} is not a tokenizer ({error}). Download it again.") from error
    if lacking := {BEGIN, AROUND, FINISH} - pieces.markers.keys():
        raise WeightsError(f"{path} is not a SmolVLM's tokenizer: it has no {min(lacking)}.")
    return pieces
