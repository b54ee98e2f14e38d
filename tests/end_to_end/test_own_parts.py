"""A model, a data set and a backbone from outside, all defined in this file."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import diffjax
from diffjax.errors import RunError, SettingsError
from diffjax.inference.network import Network
from diffjax.layers.speaker import Speaker, SpeakerConfig
from diffjax.layers.transformer import BlockConfig
from diffjax.models.interface import INFERENCE, Encoding
from diffjax.models.spoken import SpeakerModel
from diffjax.settings.presets import resolve
from tests.boxes import draw

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@dataclass(frozen=True)
class Pooling(diffjax.ModelConfig):
    temperature: float = 1  # DIRL has a flag of this name too
    hidden: tuple[int, ...] = (16,)
    batch_norm: bool = False

    def build(self, shapes, rngs):
        return PoolingModel(self, shapes, rngs)

    def recipe(self, preset):
        return {"learning_rate": 1e-2, "batch_size": 4}


class PoolingModel(SpeakerModel):
    def __init__(self, config, shapes, rngs):
        (width,), self.temperature = config.hidden, config.temperature
        self.project = nnx.Linear(shapes.channels, width, use_bias=False, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.norm = nnx.BatchNorm(width, rngs=rngs) if config.batch_norm else None
        block = BlockConfig(width, 2, width, 0.0, pre_norm=True)
        self.speaker = Speaker(SpeakerConfig(block, 1, shapes.vocabulary_size), rngs)

    def encode(self, before, after, context=INFERENCE):
        change = (after - before).reshape(len(before), -1, before.shape[-1])
        return Encoding(self.dropout(self.project(change / self.temperature)))


@dataclass(frozen=True)
class Drawn:
    number: int
    side: int

    @property
    def key(self):
        return f"box {self.number} {self.side}"

    def load(self):
        return draw(self.number)[self.side]


@dataclass(frozen=True)
class Boxes:  # with no base class
    count: int = 12

    def load(self, path):
        def pairs(numbers):
            return [diffjax.Pair(str(n), Drawn(n, 0), Drawn(n, 1), (draw(n)[2],)) for n in numbers]

        ranges = {"train": range(self.count), "val": range(500, 512), "test": range(600, 612)}
        return diffjax.Dataset("boxes", {k: pairs(v) for k, v in ranges.items()}, "Generated.")

    def recipe(self, preset, model):
        return {"batch_size": 8, "steps": 300, "image_height": 24, "image_width": 32}

    def metrics(self, pair, caption):
        return {"right_verb": float(caption.split()[-1] == pair.captions[0].split()[-1])}

    def extra_tests(self, data):
        return {"test_first_half": diffjax.ExtraTest(data.splits["test"][:6])}


@dataclass(frozen=True)
class Patches(diffjax.Backbone):
    size_multiple = 8
    channels: int = 6

    def shape(self, height, width):
        return height // 8, width // 8, self.channels

    def load(self, source):
        return {"mix": np.random.default_rng(0).normal(size=(3, self.channels)).astype("f4")}

    def apply(self, weights, images):
        batch, height, width, _ = images.shape
        return images.reshape(batch, height // 8, 8, width // 8, 8, 3).mean((2, 4)) @ weights["mix"]

    def is_fine_tuned(self, name):
        return True


def test_own_parts_train_load_and_caption(tmp_path):
    parts = {"model": Pooling(temperature=2), "dataset": Boxes(count=90), "backbone": Patches}
    results = diffjax.train(tmp_path, **parts, channels=8, fine_tune=True, frozen_steps=296)
    assert results["test"]["right_verb"] == 1 and results["test_first_half"]["pairs"] == 6
    assert "right verb" in (tmp_path / "report.html").read_text("utf-8")

    stored = json.loads((tmp_path / "config.json").read_text())["settings"]
    assert stored["model"].endswith("test_own_parts:Pooling") and "dirl_weight" not in stored
    own = ("temperature", "hidden", "count", "channels", "learning_rate", "batch_size")
    assert [stored[name] for name in own] == [2, [16], 90, 8, 1e-2, 8]

    captioner = diffjax.load(tmp_path)
    assert captioner.settings.model_config == parts["model"]
    for before, after, truth in map(draw, range(700, 706)):
        assert captioner.caption(before, after).text == truth
    assert diffjax.evaluate(tmp_path, meteor=False)["test"]["right_verb"] == 1


def test_flax_dropout_draws_anew_in_training_and_rests_otherwise():
    template = Network(resolve({"model": Pooling}), 9).template
    weights, ones = template.initial_weights(0), jnp.ones(1000)
    first, again, other, resting = (
        template.build(weights, key).dropout(ones)
        for key in (*map(jax.random.key, (1, 1, 2)), None)
    )
    assert (first == again).all() and (first != other).any() and (resting == 1).all()
    assert 50 < (first == 0).sum() < 150


@dataclass(frozen=True)
class Clashing(Pooling):
    steps: int = 3


class Undecorated(Pooling):
    queries: int = 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"model": Pooling(batch_norm=True)}, r"norm\.mean.*use nnx\.LayerNorm"),
        ({"model": Clashing}, "have a setting 'steps'"),
        ({"model": Undecorated}, r"Put @dataclass\(frozen=True\)"),
        ({"model": Boxes}, "a class with the method build"),
        ({"model": "no_such_module:Config"}, "Cannot import"),
        ({"model": Pooling, "temperatur": 2}, "Did you mean temperature"),
    ],
)
def test_a_model_that_cannot_work_is_refused_with_the_remedy(tmp_path, flags, message):
    with pytest.raises(SettingsError, match=message):
        diffjax.train(tmp_path / "run", dataset=Boxes, backbone=Patches, **flags)
    assert not (tmp_path / "run").exists()


def test_a_received_run_imports_nothing_unasked(run, tmp_path, monkeypatch):
    received = shutil.copytree(run, tmp_path / "received")
    config = json.loads((received / "config.json").read_text())
    (tmp_path / "theirs.py").write_text(
        "import pathlib; pathlib.Path('imported').touch()\n"
        "from diffjax.models.focus.config import FocusConfig as Config"
    )
    monkeypatch.chdir(tmp_path)

    def name(**parts):
        settings = config["settings"] | parts
        (received / "config.json").write_text(json.dumps(config | {"settings": settings}))

    name(dataset="theirs:Data")
    assert diffjax.load(received).caption(*draw(0)[:2]).text and diffjax.report([received])
    name(model="theirs:Config")
    starting = {"init_from": received, "dataset": Boxes}
    for use in (
        diffjax.load,
        diffjax.evaluate,
        diffjax.train,
        lambda _: diffjax.train("x", **starting),
    ):
        with pytest.raises(RunError, match="--trust_code"):
            use(received)
    assert not (tmp_path / "imported").exists()
    assert diffjax.load(received, trust_code=True).caption(*draw(0)[:2]).text
    assert (tmp_path / "imported").exists()


def test_the_example_model_works_in_every_command(command, in_process, pairs_csv, tmp_path):
    workdir = f"--workdir={tmp_path}"
    own = (f"--data={pairs_csv}", "--model=own_model:Config")
    assert "How open the gate starts" in in_process.output("train", *own, "--help")
    assert "Feature cache" in in_process.output("inspect", *own, "--gate_bias=2")
    flags = (workdir, "--gate_bias=2", "--ccr_weight=0", *command.tiny_flags)
    _, printed, warnings = in_process.finish("train", *flags, *own)
    assert "--trust_code" in printed, warnings
    assert "--ccr_weight has no effect with --model=own_model:Config" in warnings
    assert json.loads((tmp_path / "config.json").read_text())["settings"]["gate_bias"] == 2
    assert "gate_loss" in (tmp_path / "metrics.jsonl").read_text()

    images = sorted(tmp_path.glob("examples/*.png"))
    assert "--trust_code" in command.error("caption", workdir, *images, PYTHONPATH=str(EXAMPLES))
    assert in_process.output("caption", workdir, "--trust_code", *images).strip()
    assert "CIDEr" in in_process.output("evaluate", workdir, "--trust_code", "--nometeor")


def run_example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_the_example_loop_lowers_its_loss(pairs_csv):
    losses = [
        float(line.split()[-1]) for line in run_example("own_loop.py", pairs_csv, "40").splitlines()
    ]
    assert losses[-1] < 0.7 * losses[0]


def test_orbax_alone_restores_the_weights(run):
    assert "speaker.embedding.embedding (10, 16)" in run_example("plain_restore.py", run)
