from diffjax.metrics.constant_baseline import best_constant_caption
from diffjax.metrics.evaluation import evaluate_captions
from diffjax.metrics.summary import format_summary


def test_the_best_on_validation_beats_the_commonest(make_pairs):
    train = make_pairs([["a goat left"]] * 5 + [["The red kite rose."], [""]])
    val = make_pairs([["the red kite rose high"], ["the red kite fell"], ["two barns burned"]])
    assert best_constant_caption(train, val) == "The red kite rose."


def test_without_validation_pairs_the_training_pairs_judge(make_pairs):
    train = make_pairs([["a kite rose"], ["two goats left"], ["two goats left"]])
    assert best_constant_caption(train, []) == "two goats left"
    assert best_constant_caption(make_pairs([[""]]), []) == ""


def test_the_summary_states_the_scale_and_shows_the_floor(make_pairs):
    summary = evaluate_captions(make_pairs([["a kite"]]), ["a kite"], use_java=False).summary
    text = format_summary(summary | {"constant": {"caption": "a goat", "rouge_l": 0.5}})
    assert ["ROUGE-L", "1.000", "0.500"] in [line.split() for line in text.splitlines()]
    assert "Scale: x1" in text and "'a goat'" in text
