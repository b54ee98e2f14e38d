import numpy as np

from diffjax.inference.decoding.retrieval import fit_retrieval
from diffjax.inference.decoding.ridge import predicted
from diffjax.text.phrase_counts import PhraseCounts

THINGS = ("a long road", "two red roofs", "one round pond")
STOCK = ("something", "is", "new", "here")


def summaries(kinds, rng):
    after = 6 * np.eye(8)[kinds] + rng.normal(size=(len(kinds), 8))
    return [rng.normal(size=(len(kinds), 8)), after, *rng.normal(size=(2, len(kinds), 3))]


def test_a_sentence_that_suits_the_pair_beats_the_stock_one_and_one_that_nobody_repeats():
    rng, kinds = np.random.default_rng(0), np.arange(90) % 3
    captions = [
        [(*THINGS[kind].split(), "appeared"), (f"odd{i}", f"words{i}"), *[STOCK] * (i % 5 > 0)]
        for i, kind in enumerate(kinds)
    ]
    sentences = list(dict.fromkeys(words for own in captions for words in own))
    phrase_counts = PhraseCounts.count(captions, ())
    kept, weights = fit_retrieval(summaries(kinds, rng), captions, sentences, phrase_counts)
    chosen = [
        kept[predicted(weights, x).argmax()] for x in zip(*summaries(kinds, rng), strict=True)
    ]
    assert np.mean([" ".join(x[:3]) == THINGS[k] for x, k in zip(chosen, kinds, strict=True)]) > 0.9
