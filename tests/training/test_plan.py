import pytest

from diffjax.runs import RunFolder
from diffjax.runs.stored_settings import stored_settings
from diffjax.training.plan import plan_run
from tests import boxes

FLAGS = {name: boxes.SMALL[name] for name in ("stage", "image_height", "image_width")}


def planned(tmp_path, words, **flags):
    table = boxes.write_boxes(tmp_path / "data", lambda _: "unheard " * words)
    return plan_run(RunFolder(tmp_path / "run"), FLAGS | {"data": table} | flags, False)


@pytest.mark.parametrize(("words", "limit"), [(5, 32), (32, 48), (600, 608)])
def test_the_length_limit_leaves_room_for_the_longest_caption(tmp_path, words, limit):
    plan = planned(tmp_path, words)
    assert plan.settings.max_length == limit and "are cut" not in " ".join(plan.warnings)


def test_a_language_models_limit_counts_its_own_tokens(tmp_path, language_model):
    plan = planned(tmp_path, 30, model="vlm", language_model=language_model, picture_tokens=4)
    tokens = plan.vocabulary.tokens_of(plan.dataset.pairs[0].captions[0])
    assert 64 < len(tokens) - 1 <= plan.settings.max_length


def test_a_new_run_is_read_back_with_its_rules_and_its_limit(tmp_path):
    plan, run = planned(tmp_path, 40), RunFolder(tmp_path / "run")
    run.write_config(**plan.config())
    assert stored_settings(run, trust_code=False) == plan.settings


def test_a_limit_that_the_user_gives_holds(tmp_path):
    plan = planned(tmp_path, 40, max_length=10)
    assert plan.settings.max_length == 10 and "are cut" in " ".join(plan.warnings)
