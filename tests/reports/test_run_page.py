import json
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from diffjax.atomic import write_json
from diffjax.reports.gallery import chosen_examples
from diffjax.reports.run_page import run_page
from diffjax.reports.scored_run import read_run
from tests.reports.synthetic_runs import example, pair_of, write_run


def page_of(folder):
    return run_page(read_run(folder))


@pytest.mark.parametrize(
    ("changes", "pairs", "reason"),
    [
        ({}, 181, None),
        ({"provenance": "Boards are drawn from coordinates."}, 181, "drawn from coordinates"),
        ({"decoration": "digit"}, 181, "digits, not logos"),
        ({"augment": 4}, 181, "augmented"),
        ({}, 24, "24 pairs, not 181"),
    ],
)
def test_published_figures_carry_a_caveat_where_the_data_differs(tmp_path, changes, pairs, reason):
    write_run(tmp_path, **{"dataset": "blocks", "provenance": ""} | changes)
    results = json.loads((tmp_path / "results.json").read_text())
    results["test"]["pairs"] = pairs
    write_json(tmp_path / "results.json", results)
    published = page_of(tmp_path).split('id="published-figures"')[1].split("</section>")[0]
    assert "TF-diff-att-8" in published and ">1.52<" in published
    assert reason in published if reason else "not comparable" not in published


def test_shapes_is_called_a_stand_in_and_own_data_has_no_published_figures(tmp_path):
    assert "stand-in for CLEVR-DC" in page_of(write_run(tmp_path, distractors="extreme"))
    assert "Published" not in page_of(write_run(tmp_path, dataset="pairs"))


def test_score_that_was_not_computed_is_not_shown_as_a_number(tmp_path):
    page = page_of(write_run(tmp_path))
    assert re.search(r'METEOR</td>\s*<td class="number">not computed', page)
    assert "METEOR on test was not computed: " in page


@pytest.mark.parametrize(
    ("log", "charts"),
    [
        ("", 0),
        ('{"step": 0, "loss": 0}\n', 1),
        ('{"step": 1, "loss": 2, "ccr": NaN}\n{"step": 2, "loss": 2, "val_loss": 3}\n{"ste', 2),
        ("".join(f'{{"step": {i}, "loss": {1 / i}}}\n' for i in range(1, 20_000)), 1),
    ],
    ids=["empty", "one point", "cut short", "long"],
)
def test_any_log_gives_small_finite_curves(tmp_path, log, charts):
    (write_run(tmp_path) / "metrics.jsonl").write_text(log)
    page = page_of(tmp_path)
    assert page.count("<svg") == charts and "nan," not in page and len(page) < 40_000


def test_the_gallery_has_every_certain_mistake_before_any_other_pair():
    faults = [""] * 200 + ["worded otherwise"] * 89 + ["rare"] * 6 + ["common"] * 12
    shown = [faults[i] for i in chosen_examples(faults)]
    assert shown == ["common"] * 12 + ["rare"] * 6 + ["worded otherwise"] * 20 + [""] * 10


def test_damaged_gallery_costs_only_the_gallery(tmp_path, caplog):
    (write_run(tmp_path) / "gallery.json").write_text('{"format": 1, "exa')
    page = page_of(tmp_path)
    assert "change type" in page and "Only the mistakes" not in page
    assert "gallery.json" in caplog.text


def test_full_gallery_of_noise_on_the_largest_grid_stays_under_ten_megabytes(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (360, 480, 3), np.uint8))
    heavy = replace(example("word " * 30, grid=(23, 30)), pair=pair_of(noise, noise))
    page = page_of(write_run(tmp_path, examples=[heavy] * 53))
    assert "These are 48 of" in page and len(page.encode()) < 10_000_000


def test_examples_too_big_for_the_page_are_left_out(tmp_path):
    wordy = replace(example(), references=("<" * 600_000,))
    page = page_of(write_run(tmp_path, examples=[wordy] * 4))
    assert "These are 2 of" in page and len(page.encode()) < 10_000_000
