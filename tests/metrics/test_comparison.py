import json

import numpy as np
import pytest

from diffjax.errors import DataError
from diffjax.metrics.comparison import compare
from diffjax.metrics.evaluation import evaluate_captions
from diffjax.metrics.statistics import interval, mean_counts, resampled_scores

TRUTH = [f"kite {n} rose over barn {n}" for n in range(40)]


def evaluate(pairs, right):
    captions = [pair.captions[0] if int(pair.id) in right else "no" for pair in pairs]
    return evaluate_captions(pairs, captions, use_java=False)


def stored(pairs, right):
    return json.loads(json.dumps(evaluate(pairs, right).statistics, allow_nan=False))


@pytest.fixture
def pairs(make_pairs):
    return make_pairs([[text] for text in TRUTH])


def test_every_score_lies_in_its_interval(pairs):
    summary = evaluate(pairs, range(20)).summary
    intervals = summary["intervals"]
    low, high = intervals.pop("commonest_phrase_share")
    assert low <= summary["commonest_phrase_share"] <= high
    assert set(intervals) == {"bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider"}
    assert all(low < summary[key] < high for key, (low, high) in intervals.items())


def test_dependent_pairs_widen_the_interval(pairs, make_pairs):
    grouped = make_pairs([[text] for text in TRUTH], group=[str(n // 5) for n in range(40)])
    alone, together = (evaluate(p, range(20)).summary["intervals"] for p in (pairs, grouped))
    assert np.ptp(together["rouge_l"]) > 2 * np.ptp(alone["rouge_l"])


def test_intervals_cover_the_truth_with_ten_groups():
    values = np.random.default_rng(1).normal(size=(600, 10))
    counts = {f"trial {n}": mean_counts(row) for n, row in enumerate(values)}
    bounds = [interval(samples, 10) for samples in resampled_scores(counts, range(10)).values()]
    assert 0.925 < np.mean([low < 0 < high for low, high in bounds]) < 0.975


def test_a_consistent_gain_is_significant_though_the_intervals_overlap(pairs):
    gain = compare(stored(pairs, range(28)), stored(pairs[::-1], range(20)))["rouge_l"]
    assert gain.difference == pytest.approx(0.2)
    assert gain.significant and gain.low < 0.2 < gain.high


def test_noise_is_not_significant(pairs):
    differences = compare(stored(pairs, range(21)), stored(pairs, range(20, 40)))
    assert differences["cider"].difference > 0
    assert not any(difference.significant for difference in differences.values())


@pytest.mark.parametrize("size", [1, 5])
def test_a_few_pairs_prove_nothing(pairs, size):
    few = pairs[:size]
    assert not compare(stored(few, range(size)), stored(few, ()))["rouge_l"].significant


def test_different_pairs_are_refused(pairs, make_pairs):
    statistics = stored(pairs, ())
    with pytest.raises(DataError, match="only one has 39"):
        compare(statistics, stored(pairs[:-1], ()))
    with pytest.raises(DataError, match="references do not"):
        compare(statistics, stored(make_pairs([["other"]] * 40), ()))
    with pytest.raises(DataError, match="damaged"):
        compare(statistics, {"ids": ["0"]})
