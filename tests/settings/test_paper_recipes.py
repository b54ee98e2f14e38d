"""The paper presets against the authors' code."""

import dataclasses

import numpy as np
import pytest

from diffjax.datasets.catalog import load_dataset
from diffjax.errors import DataError
from diffjax.inference.network import Network
from diffjax.models.interface import Context
from diffjax.runs.checkpoints import Checkpoints
from diffjax.settings import Settings
from diffjax.settings.presets import resolve, resumed
from diffjax.training.objectives import InHalves
from diffjax.training.optimizer import OptimizerConfig, learning_rate_schedule
from diffjax.training.training_set import scenes_of
from tests.layouts import write_layout
from tests.training import toy


def paper(dataset, model="dirl", **chosen):
    return resolve({"dataset": dataset, "preset": "paper", "model": model, **chosen})


def rates(settings, steps_per_epoch, steps):
    config = OptimizerConfig(1.0, settings.schedule, settings.steps, steps_per_epoch, 0.9, 1, 0, 0)
    return [float(learning_rate_schedule(config)(step)) for step in steps]


def test_dirl_cuts_its_rate_where_it_does_on_clevr_dc_however_few_the_pairs():
    steps = [4700, 4900, 9500, 9700, 13_000]
    expected = pytest.approx([1, 0.1, 0.1, 0.01, 0.01])
    assert rates(paper("clevr_dc"), 319, steps) == expected
    assert rates(paper("pairs"), 5, steps) == expected


def test_a_run_begun_under_other_values_resumes_under_them():
    begun = Settings(dataset="clevr_change", preset="paper", model="dirl", schedule="steps")
    again = resumed(begun, {"preset": "paper", "dataset": "clevr_change"})
    assert again.values() == begun.values()
    assert not (again.by_scene or again.bicubic or again.swap_distractors or again.xavier_words)


@pytest.mark.parametrize(("dataset", "deviation"), [("clevr_dc", 0.072), ("clevr_change", 1)])
def test_dirls_word_embeddings_start_as_the_authors_do(dataset, deviation):
    small = {"width": 16, "feed_forward": 16, "attention_heads": 2, "stage": 1}
    weights = Network(paper(dataset, **small), 87).template.initial_weights(0)
    assert weights["speaker.embedding.embedding"].std() == pytest.approx(deviation, rel=0.05)


def test_tfds_takes_the_recipe_of_its_source():
    for source, model in (("clevr_change", "dirl"), ("blocks", "diff")):
        own, built = paper(source, model).values(), paper(f"tfds:{source}", model).values()
        assert {name for name in own.keys() & built.keys() if own[name] != built[name]} == {
            "dataset"
        }


def test_half_of_clevr_changes_training_pairs_start_from_the_distractor(tmp_path):
    data = load_dataset("clevr_change", write_layout("clevr_change", tmp_path))
    pairs = paper("clevr_change").data_config.training_pairs(data)
    changed = np.array([pair.change.type != "no_change" for pair in pairs])
    for (change, distractor), swapped in scenes_of(pairs, changed):
        first, moved, new = pairs[change].before, pairs[distractor].after, pairs[change].after
        assert [(pairs[i].before, pairs[i].after) for i in swapped] == [
            (moved, new),
            (moved, first),
        ]
    with pytest.raises(DataError, match="--noby_scene"):
        scenes_of(pairs[1:], changed[1:])


def test_each_half_of_a_batch_has_losses_of_its_own():
    def spread(model, before, after, batch, context):
        return {"loss": np.ptp(context.pair_ids * before[:, 0])}

    batch, grid = toy.batch(0), np.array([[1], [10]] * 4)
    assert InHalves(spread)(None, grid, grid, batch, Context()) == {"loss": (6 + 60) / 2}


@pytest.mark.parametrize(("keeps", "counts"), [(False, [1]), (True, [3, 1])])
@pytest.mark.slow
def test_a_second_stage_can_keep_adams_state_while_new_weights_start_theirs(
    tmp_path, keeps, counts
):
    stage, new = toy.stage(keep_optimizer=keeps), {"backbone.scale": np.ones(2, np.float32)}
    second = dataclasses.replace(stage, first_params=lambda best: best | new, keeps_optimizer=keeps)
    toy.train(tmp_path, 3, [dataclasses.replace(stage, ends_by=2), second])
    leaves = Checkpoints(tmp_path / "checkpoints").optimizer(3)
    found = [int(leaf) for leaf in leaves if np.issubdtype(leaf.dtype, np.integer)]
    assert list(dict.fromkeys(found)) == counts
