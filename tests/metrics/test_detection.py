import pytest

from diffjax.metrics.evaluation import cider_of, evaluate_captions
from diffjax.metrics.summary import format_summary, intervals_of
from diffjax.metrics.verdict import verdict
from diffjax.records import Change

CALM = ["alles ist wie vorher", "es ist nichts passiert"]
CHANGES = [[f"ein {thing} steht jetzt am weg"] for thing in ("haus", "baum", "mast", "zaun")]


@pytest.fixture
def pairs(make_pairs):
    return make_pairs(
        CHANGES + [CALM] * 4, change=[Change("change")] * 4 + [Change("no_change")] * 4
    )


def test_missed_changes_and_false_alarms_in_any_language(pairs):
    said = [CHANGES[0][0], CHANGES[1][0], "ein turm ist neu", "Alles ist wie vorher."]
    said += [CALM[1], "nichts ist passiert", CHANGES[2][0], "ein haus"]
    evaluation = evaluate_captions(pairs, said, use_java=False)
    summary = evaluation.summary
    scores = [summary[key] for key in ("missed_changes", "false_alarms", "detection")]
    assert scores == [1 / 4, 2 / 4, 5 / 8]
    assert evaluation.summary["outcome"] == {
        "right": 4,
        "unjudged": 1,
        "mistakes": {"a change where there is none": 2, "a missed change": 1},
    }
    assert "false alarms" in format_summary(summary) and "detection" in summary["intervals"]


def test_changed_pairs_are_scored_both_as_their_own_set_and_within_the_whole(pairs):
    said = [CHANGES[0][0]] * 4 + [CALM[0]] * 4
    summary = evaluate_captions(pairs, said, use_java=False).summary
    changed = summary["by_changed"]["changed"]
    alone = evaluate_captions(pairs[:4], said[:4], use_java=False).summary["cider"]
    assert summary["changed_cider"] == changed["own_set_cider"] == pytest.approx(alone)
    assert changed["cider"] > alone == pytest.approx(cider_of(pairs[:4], said[:4]))


@pytest.mark.parametrize(
    ("score", "low", "words"),
    [(0.25, 0.2, "does NOT beat"), (0.4, 0.3, "is ahead of"), (0.6, 0.5, "beats")],
)
def test_the_verdict_judges_the_changed_pairs_by_their_own_constant(score, low, words):
    summary = {
        "pairs": 100,
        "cider": 1.2,
        "changed_cider": score,
        "intervals": {"cider": [1.1, 1.3], "changed_cider": [low, 1]},
        "constant": {"cider": 0.97, "changed_cider": 0.0},
        "constant_changed": {"cider": 0.36},
    }
    assert "On all pairs, the model beats" in verdict(summary)
    assert f"On the changed pairs, the model {words}" in verdict(summary)
    few = summary | {"pairs": 3}
    assert "beats" not in verdict(few) and intervals_of(few) == {} != intervals_of(summary)
