import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from diffjax.features.batches import pad_tokens
from diffjax.inference.decoding.consensus import consensus, mutual_cider, votes_no_change
from diffjax.metrics.cider import CiderReferences
from diffjax.text.cider import cider_matrix
from diffjax.text.phrase_counts import PhraseCounts
from diffjax.training.reward import CiderReward
from diffjax.vocabulary import Vocabulary

WORDS = ["red", "box", "van", "left", "gone"]
CAPTION = st.lists(st.sampled_from(WORDS), min_size=1, max_size=7)
PAIRS = st.lists(st.lists(CAPTION, min_size=2, max_size=2), min_size=4, max_size=4)


def true_cider(pairs, captions):
    references = CiderReferences([[" ".join(words) for words in pair] for pair in pairs])
    return references.score([" ".join(words) for words in captions])


@given(PAIRS, st.lists(CAPTION, min_size=4, max_size=4))
def test_the_reward_and_the_agreement_are_cider(pairs, captions):
    phrase_counts, vocabulary = PhraseCounts.count(pairs, ()), Vocabulary.count([WORDS], 1, 10)
    expected = true_cider(pairs, captions)
    said = pad_tokens([vocabulary.encode(words)[1:] for words in captions], 8)[:, None]
    references = np.stack([pad_tokens(list(map(vocabulary.encode, pair)), 9) for pair in pairs])
    rewards = CiderReward(phrase_counts, vocabulary)(said, references)[:, 0]
    np.testing.assert_allclose(rewards, expected, atol=1e-3)
    agreement = [
        mutual_cider([c, *p], phrase_counts)[0, 1:].mean()
        for c, p in zip(captions, pairs, strict=True)
    ]
    np.testing.assert_allclose(agreement, expected, atol=1e-6)


@given(PAIRS, st.lists(CAPTION | st.just([]), min_size=4, max_size=4))
def test_our_cider_is_pycocoevalcaps(pairs, captions):
    references = {i: list(map(" ".join, pair)) for i, pair in enumerate(pairs)}
    said = {i: [" ".join(words)] for i, words in enumerate(captions)}
    expected = Cider().compute_score(references, said)[1]
    np.testing.assert_allclose(true_cider(pairs, captions), expected, atol=1e-9)


def test_only_unclipped_does_a_repeated_word_count_twice():
    def score(clipped):
        return cider_matrix([["box", "box"]], [["box"]], lambda _: 1.0, clipped).item()

    np.testing.assert_allclose([2 * score(True), score(False)], 2.5 * np.exp(-1 / 72))


def chosen(texts, **phrase_counts):
    samples, counts = [text.split() for text in texts], PhraseCounts(**phrase_counts)
    return texts[consensus(samples, counts, not votes_no_change(samples, counts))]


def test_the_sample_that_shares_most_with_the_others_wins():
    texts = ["a crane fell", "a red van has left the yard", "a red van has left", "a red van came"]
    assert chosen(texts) == "a red van has left"


def test_a_minority_that_denies_the_change_loses_however_well_it_agrees():
    denials, changes = ["alles wie vorher hier"] * 3, [f"ein haus {i} steht dort" for i in range(4)]
    assert chosen(denials + changes) in denials
    assert chosen(denials + changes, unchanged=denials[:1]) in changes
    assert chosen(denials + changes[:2], unchanged=denials[:1]) in denials
