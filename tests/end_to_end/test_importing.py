"""The recorded toy models, saved as the documented line saves the authors' checkpoints."""

import json

import cv2
import jax
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

import diffjax
from diffjax.backbones.catalog import ResNet18
from diffjax.backbones.resnet_weights import torchvision_name
from diffjax.features.encoder import Inputs
from diffjax.images import Levels
from diffjax.inference.network import Network
from diffjax.layers.template import random_weights
from diffjax.runs import RunFolder
from diffjax.runs.artifacts import Artifacts, best_params
from diffjax.runs.stored_settings import stored_settings
from tests.boxes import write_boxes
from tests.parity.torch_layout import assert_close, read

WORDS = [f"w{number}" for number in range(19)]
THEIR_WORDS = {
    "dirl_ccr": ["<NULL>", "<UNK>", "<START>", "<END>", *WORDS],
    "diff_attention_h2": ["<pad>", *WORDS, "<unk>", "<start>", "<end>"],
}


def saved(folder, case, edit=dict):
    """The flags that import it."""
    arrays = read(case)["param"]
    if case == "dirl_ccr":
        arrays["decoder.core.position_enc.pe"] = np.zeros((9, 10), np.float32)
        owners = {"encoder": "change_detector_state", "decoder": "speaker_state"}
        arrays = {owners[k[:7]] + k[7:]: v for k, v in arrays.items()}
    else:
        arrays = {f"model.{name}": array for name, array in arrays.items()}
    arrays = {name: np.ascontiguousarray(array) for name, array in edit(arrays).items()}
    save_file(arrays, folder / "theirs.safetensors")
    numbers = {word: number for number, word in enumerate(THEIR_WORDS[case])}
    (folder / "words.json").write_text(json.dumps(numbers))
    files = f"--checkpoint={folder}/theirs.safetensors", f"--vocabulary={folder}/words.json"
    return "import", *files, f"--workdir={folder}/run", "--attention_heads=2"


def on_features(folder, case):
    """A table of the recorded grids, and the flags that read it."""
    inputs, rows = read(case)["input"], ["before,after,caption,split"]
    for i, split in enumerate(["train", "val", "test"]):
        for side in ("before", "after"):
            np.save(folder / f"{side}{i}.npy", inputs[side][i])
        rows.append(f"before{i}.npy,after{i}.npy,w1 w2,{split}")
    (folder / "pairs.csv").write_text("\n".join(rows))
    return f"--data={folder}/pairs.csv", "--backbone=features", "--pool=0"


@pytest.mark.parametrize("case", THEIR_WORDS)
def test_each_word_has_the_logit_that_the_authors_model_gave_it(in_process, tmp_path, case):
    in_process.output(*saved(tmp_path, case), *on_features(tmp_path, case))
    run = RunFolder(tmp_path / "run")
    settings = stored_settings(run, trust_code=False)
    artifacts, recorded = Artifacts.read(run, settings), read(case)
    theirs = [word.lower().replace("null", "pad") for word in THEIR_WORDS[case]]
    ours = np.array([artifacts.vocabulary.words.index(word) for word in theirs])
    network = Network(settings, len(theirs))
    fixed = network.fixed(best_params(run, settings), artifacts.normaliser)
    before, after, tokens = (recorded["input"][x][:1] for x in ("before", "after", "tokens"))
    with jax.default_matmul_precision("highest"):
        model, encoding = network.encode(fixed, Inputs(before, after))
        logits = model.score(encoding, ours[tokens[:, None, :7]]).logits[0, 0]
    assert_close(logits[:, ours], recorded["output"]["logits"][0], "logits")


def test_it_is_scored_captions_and_exports_but_is_not_resumed(in_process, tmp_path, caplog):
    flags = *saved(tmp_path, "dirl_ccr"), *on_features(tmp_path, "dirl_ccr")
    in_process.output(*flags)
    run, pair = tmp_path / "run", (tmp_path / "before2.npy", tmp_path / "after2.npy")
    assert diffjax.evaluate(run, meteor=False)["test"]["pairs"] == 1
    assert (run / "report.html").is_file()
    (predicted,) = json.loads((run / "predictions" / "test.json").read_text())
    assert set(predicted["caption"].split()) <= set(WORDS)
    for model in (run, diffjax.export(run, tmp_path / "export")):
        assert diffjax.load(model).caption(*pair).text == predicted["caption"]
    assert "missing" not in caplog.text
    assert "holds a run already" in in_process.error(*flags)
    assert "--init_from" in in_process.error("train", f"--workdir={run}")


def test_the_difference_model_brings_its_own_resnet(in_process, tmp_path):
    resnet = jax.device_get(random_weights(ResNet18(stage=4).weight_shapes()))
    modules = {"conv1": 0, "bn1": 1, "layer1": 4, "layer2": 5, "layer3": 6, "layer4": 7}

    def with_resnet(arrays):
        """And with one cell of its first stage's 64 channels."""
        for name, array in arrays.items():
            grown = [64 if size in (32, 288) else size for size in array.shape]
            if "image_embedding" in name:
                arrays[name] = np.resize(array, [8 if size == 4 else size for size in grown])
        for name, array in resnet.items():
            module, _, rest = torchvision_name(name).partition(".")
            theirs = array.transpose(3, 2, 0, 1) if array.ndim == 4 else array
            arrays[f"image_encoder.resnet.{modules[module]}.{rest}"] = theirs
        return arrays

    in_process.output(*saved(tmp_path, "diff_attention_h2", with_resnet), "--stage=1", "--pool=1")
    model = diffjax.load(tmp_path / "run").model
    assert (model.settings.backbone, model.settings.authors_pixels) == ("resnet18", "diff")
    assert all(np.array_equal(array, resnet[name]) for name, array in model.backbone.items())
    table = write_boxes(tmp_path / "boxes")
    scores = diffjax.evaluate(tmp_path / "run", data=table, meteor=False, decode="greedy")
    assert scores["test"]["pairs"] == 12


def test_pixels_are_prepared_with_the_authors_faults():
    pixels = np.random.default_rng(0).integers(0, 256, (1, 30, 40, 3), np.uint8)
    mean, dirl = np.array([0.485, 0.456, 0.406]), ResNet18(authors_pixels="dirl")
    twice = (pixels / 255 / 255 - mean) / [0.229, 0.224, 0.225]
    assert np.allclose(ResNet18(authors_pixels="diff").normalise(pixels), twice, atol=1e-5)
    as_green = (pixels / 255 - mean) / [0.229, 0.224, 0.224]
    assert np.allclose(dirl.normalise(pixels), as_green, atol=1e-5)
    resized = cv2.resize(pixels[0], (16, 12), interpolation=cv2.INTER_CUBIC)
    assert np.array_equal(dirl.read(Image.fromarray(pixels[0]), (12, 16), Levels()), resized)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("theirs.safetensors", "PK a pickle", "converts a .pt file"),
        ("words.json", '["a", "b"]', "give each word its number"),
        ("words.json", '{"a": 0}', "has no <pad>"),
        ("words.json", '{"<pad>": 0, "<unk>": 1, "<start>": 2, "<end>": 3}', "knows 23 words"),
    ],
)
def test_a_wrong_file_is_named_and_leaves_no_run(in_process, tmp_path, file, content, message):
    flags = *saved(tmp_path, "dirl_ccr"), *on_features(tmp_path, "dirl_ccr")
    (tmp_path / file).write_text(content)
    assert message in in_process.error(*flags)
    assert not (tmp_path / "run").exists()


def test_half_a_checkpoint_and_flags_that_do_not_fit_are_refused(in_process, tmp_path):
    table = on_features(tmp_path, "dirl_ccr")
    assert "has the shape" in in_process.error(*saved(tmp_path, "dirl_ccr"), *table, "--width=32")
    half = saved(tmp_path, "dirl_ccr", lambda x: {k: v for k, v in x.items() if "speaker" in k})
    assert "it has no encoder.img.0.weight" in in_process.error(*half, *table)
