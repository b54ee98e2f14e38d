import json
import sys

import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from diffjax.metrics import meteor
from diffjax.metrics.evaluation import cider_of, evaluate_captions
from diffjax.metrics.summary import format_summary
from diffjax.workflows.score import score

REFERENCES = [
    ["a red kite rose over the barn", "the kite is up"],
    ["two goats left the yard", "the goats are gone from the yard now"],
    ["the barn door was painted green", ""],
    ["a tractor has been parked by the automobile"],
]
CAPTIONS = ["a red kite rose over the barn", "the goat is leaving the the yard", "", "a car parks"]


def test_scores_equal_pycocoevalcaps(make_pairs):
    pairs = make_pairs(REFERENCES)
    summary = evaluate_captions(pairs, CAPTIONS, use_java=False).summary
    inputs = dict(enumerate(REFERENCES)), {i: [caption] for i, caption in enumerate(CAPTIONS)}
    bleu = [summary[f"bleu{order}"] for order in (1, 2, 3, 4)]
    assert bleu == pytest.approx(Bleu().compute_score(*inputs)[0], abs=1e-12)
    assert summary["rouge_l"] == pytest.approx(Rouge().compute_score(*inputs)[0])
    assert summary["cider"] == pytest.approx(Cider().compute_score(*inputs)[0])
    assert cider_of(pairs, CAPTIONS) == pytest.approx(summary["cider"])


def test_meteor_equals_the_jars_own_total(java, make_pairs):
    ours = evaluate_captions(make_pairs(REFERENCES), CAPTIONS).summary["meteor"]
    aligner = meteor._shared_aligner()
    lines = [
        " ".join(map(str, aligner.align(*row))) for row in zip(CAPTIONS, REFERENCES, strict=True)
    ]
    aligner._process.stdin.write(f"EVAL ||| {' ||| '.join(lines)}\n".encode())
    aligner._process.stdin.flush()
    *_, total = [float(aligner._process.stdout.readline()) for _ in range(len(lines) + 1)]
    assert ours == pytest.approx(total, abs=1e-9)


@pytest.mark.parametrize("odd", ["\n", "\r\n", "\u2028", "\x0c"])
def test_a_line_break_scores_as_a_space(java, make_pairs, odd):
    clean = evaluate_captions(make_pairs(REFERENCES), CAPTIONS).summary
    broken = [[text.replace(" ", odd) for text in texts] for texts in REFERENCES]
    captions = [caption.replace(" ", odd) for caption in CAPTIONS]
    assert evaluate_captions(make_pairs(broken), captions).summary == clean


def test_meteor_scores_bars_and_empty_captions(java, make_pairs):
    def meteor_score(caption, reference):
        return evaluate_captions(make_pairs([[reference]]), [caption]).summary["meteor"]

    assert meteor_score("kite ||| barn", "kite ||| barn") == pytest.approx(1)
    assert meteor_score("", "a kite") == meteor_score("a kite", "") == meteor_score("", "") == 0


def test_meteor_under_a_decimal_comma_locale(java, make_pairs, monkeypatch):
    expected = evaluate_captions(make_pairs(REFERENCES), CAPTIONS).summary
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    monkeypatch.setenv("_JAVA_OPTIONS", "-Duser.language=de -Duser.country=DE")  # beats our flags
    monkeypatch.setattr(meteor, "_shared_aligner", meteor.cache(meteor._Aligner))
    try:
        assert evaluate_captions(make_pairs(REFERENCES), CAPTIONS).summary == expected
    finally:
        meteor._shared_aligner().close()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (None, "no `java` on PATH"),
        ("echo 'no heap' >&2; exit 1", "no heap"),
        ("exit 0", "without a message"),
        ('case "$*" in *meteor*) while read line; do :; done;; esac', "Java failed"),
    ],
    ids=["absent", "failing", "silent", "hanging"],
)
def test_broken_java_costs_only_meteor(fake_java, make_pairs, monkeypatch, script, reason):
    pairs = make_pairs(REFERENCES)
    expected = evaluate_captions(pairs, CAPTIONS, use_java=False).summary
    fake_java(script)
    monkeypatch.setattr(meteor, "ANSWER_SECONDS", 1)
    summary = evaluate_captions(pairs, CAPTIONS).summary
    assert summary["bleu4"] == expected["bleu4"] > 0
    assert (summary["meteor"], summary["tokenizer"]) == (None, "python")
    assert reason in summary["not_computed"]["meteor"]
    assert "METEOR not computed" in format_summary(summary)


def test_without_pycocoevalcap_text_scores_are_not_computed(make_pairs, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocoevalcap", None)
    evaluation = evaluate_captions(make_pairs(REFERENCES), CAPTIONS)
    assert evaluation.summary["bleu4"] is evaluation.summary["cider"] is None
    assert "pip install" in evaluation.summary["not_computed"]["cider"]
    assert evaluation.faults[:3:2] == ["", "worded otherwise"]


def test_one_perfect_caption_warns_why_cider_is_zero(make_pairs):
    evaluation = evaluate_captions(make_pairs(REFERENCES[:1]), CAPTIONS[:1], use_java=False)
    assert evaluation.summary["cider"] == 0
    assert "too small for CIDEr" in evaluation.summary["warnings"][0]
    assert evaluation.faults == [""]


def test_chinese_gets_credit_for_a_near_miss(make_pairs):
    pairs = make_pairs([["红色的方块消失了。"], ["蓝球向左移动。"]])
    near = ["红色方块消失了", "蓝球向右移动"]
    summary = evaluate_captions(pairs, near, metrics=("bleu", "cider")).summary
    assert summary["bleu1"] > 0.8 and "split into characters" in summary["warnings"][0]
    assert cider_of(pairs, near) == pytest.approx(summary["cider"])
    assert cider_of(pairs, near) > 3 > cider_of(pairs, near[::-1])


def test_published_spot_the_diff_scores(java, real_data):
    files = [real_data / f"spot-the-diff/ddla_rerun_{kind}file.json" for kind in ("pred", "gt")]
    summary = score(*files)
    keys = ("bleu1", "bleu2", "bleu3", "bleu4", "meteor", "rouge_l", "cider")
    assert [round(summary[k], 3) for k in keys] == [0.296, 0.187, 0.118, 0.076, 0.109, 0.280, 0.351]


def test_one_constant_sentence_on_spot_the_diff(real_data):
    test = real_data / "spot-the-diff/test.json"
    published = json.loads((real_data / "spot-the-diff/ddla_rerun_predfile.json").read_bytes())
    sentence = published[2]["caption"]  # about a person walking; real captions are not copied here
    predictions = {row["img_id"]: sentence for row in json.loads(test.read_bytes())}
    summary = score(predictions, test, "bleu,cider")
    assert (round(summary["bleu4"], 3), round(summary["cider"], 3)) == (0.083, 0.297)


def test_vowel_signs_survive_where_java_would_drop_them(java, make_pairs):
    pairs = make_pairs([["ಕೆಂಪು ಪೆಟ್ಟಿಗೆ"], ["ಕುರಿ ಬೆಂದಿದೆ"]])
    summary = evaluate_captions(pairs, ["ಕಂಪು ಪಟ್ಟಿಗೆ", "ಕಾರು ಬಂದಿದೆ"], metrics=["bleu"]).summary
    assert (round(summary["bleu1"], 3), summary["tokenizer"]) == (0, "python")
    assert "vowel signs" in summary["warnings"][0]


def test_stanfords_tokenizer_serves_without_meteor_and_for_accents(java, make_pairs):
    text = "Die Straße am Café: ΟΔΟΣ, дом, 5 m² ✔️"
    summary = evaluate_captions(make_pairs([[text]]), [text], metrics=["bleu"]).summary
    assert summary["tokenizer"] == "java"
