import json
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from diffjax.metrics.clevr_parser import Reading, Thing, parse_caption
from diffjax.metrics.evaluation import evaluate_captions
from diffjax.metrics.summary import format_summary
from diffjax.records import Change

SENTENCES = {
    "color": "the grey ball turned cyan",
    "material": "the grey ball turned shiny",
    "add": "the grey ball has appeared",
    "drop": "the grey ball is gone",
    "move": "the grey ball moved",
    "no_change": "nothing changed",
}


def evaluate(pairs, captions, **options):
    return evaluate_captions(pairs, captions, use_java=False, **options).summary


@pytest.mark.parametrize("link", ["that is to the left of", "on the left side of", "left of"])
def test_landmarks_are_read_with_synonyms_merged(link):
    assert parse_caption(f"The tiny grey ball {link} the shiny block became red.") == Reading(
        "color", Thing("small", "gray", None, "sphere"), "left",
        Thing(material="metal", shape="cube"), grammatical=True,
    )  # fmt: skip


def test_a_broken_caption_is_read_as_far_as_it_goes():
    assert parse_caption("the red red cube the") == Reading(None, Thing(color="red", shape="cube"))


@pytest.mark.parametrize("subject", ["the scene", "the picture"])
@pytest.mark.parametrize("verb", ["remains the same", "is the same as before", "seems identical"])
def test_no_change(subject, verb):
    assert parse_caption(f"{subject} {verb}").type == "no_change"
    assert parse_caption(f"{subject} {verb} but for a barn").type is None


def test_types_attributes_and_confusion(make_pairs):
    references = [
        ["the grey ball behind the red block moved", "the matte thing moved"],
        [SENTENCES["add"]],
        [SENTENCES["no_change"]],
    ]
    captions = ["the gray rubber sphere behind the cyan cube moved", "the red thing is gone", "the"]
    summary = evaluate(make_pairs(references), captions, grammar="clevr")
    expected = {"type": 1 / 3, "target_color": 0.5, "target_shape": 1, "target_material": 1}
    expected |= {"landmark_shape": 1, "landmark_color": 0}
    assert {key: summary[key] for key in expected} == expected
    assert "landmark_material" not in summary
    assert expected.keys() <= summary["intervals"].keys()
    assert {k: v["type"] for k, v in summary["by_type"].items()} == {
        "add": 0,
        "move": 1,
        "no_change": 0,
    }
    labels, counts = summary["confusion"].values()
    cells = {(labels[true], labels[stated]) for true, stated in np.argwhere(counts)}
    assert cells == {("move", "move"), ("add", "drop"), ("no_change", "unreadable")}
    assert "unreadable" in format_summary(json.loads(json.dumps(summary, allow_nan=False)))


def test_saying_no_change_for_everything_is_exposed(make_pairs):
    same = "there is no change at all"
    references = [[same]] * 6 + [[f"{n} barns were built"] for n in range(6)]
    changes = [Change("no_change")] * 6 + [Change("change")] * 6
    summary = evaluate(make_pairs(references, change=changes), [same] * 12)
    assert summary["by_changed"]["unchanged"]["rouge_l"] == 1
    assert summary["by_changed"]["changed"]["rouge_l"] == 0
    assert summary["distinct_captions"] == 1 and "by_type" not in summary
    assert "12 of 12 predictions are the same" in summary["warnings"][-1]


def test_pointing_game_uses_true_sizes_and_averages_over_boxes(make_pairs, tmp_path):
    image = tmp_path / "wide.png"
    Image.new("RGB", (480, 320)).save(image)
    corner, elsewhere = (400, 20, 60, 40), (20, 200, 60, 40)
    changes = [Change("move", corner, elsewhere), Change("add", None, corner), Change("no_change")]
    pairs = [replace(p, before=image, after=image) for p in make_pairs([["a"]] * 3, change=changes)]
    maps = np.zeros((3, 2, 4, 4))
    maps[:, :, 0, 3] = 1
    assert evaluate(pairs, ["a"] * 3, attention=list(maps))["pointing"] == pytest.approx(2 / 3)


def test_every_real_caption_is_read_and_agrees_with_its_scene(real_data):
    folder = real_data / "clevr-change"
    rows = json.loads((folder / "real_captions_first1000.json").read_bytes())
    mapping = json.loads((folder / "type_mapping.json").read_bytes())
    type_of = {name: kind for kind, names in mapping.items() for name in names}
    types = defaultdict(set)
    for row in rows:
        reading = parse_caption(row["caption"])
        assert reading.grammatical, row
        has_relation = " of " in row["caption"] or " behind " in row["caption"]
        assert (reading.landmark is not None) == has_relation, row
        types[row["image_id"]].add(reading.type)
    assert len(rows) == 1000
    assert types == {name: {type_of.get(name, "no_change")} for name in types}


def test_dudas_published_type_accuracy(real_data, make_pairs):
    folder = real_data / "clevr-change"
    predicted = json.loads((folder / "duda_predicted_types_test.json").read_bytes())
    mapping = json.loads((folder / "type_mapping.json").read_bytes())
    type_of = {name: kind for kind, names in mapping.items() for name in names}
    sentences = SENTENCES | {"loc": SENTENCES["move"], "nochange": SENTENCES["no_change"]}
    pairs = make_pairs([[""]] * len(predicted), change=[Change(type_of[n]) for n in predicted])
    captions = [sentences[kind] for kind in predicted.values()]
    assert round(evaluate(pairs, captions, grammar="clevr", metrics=())["type"], 4) == 0.7885
