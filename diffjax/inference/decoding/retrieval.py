"""Choosing among the training captions, by a linear forecast of each one's CIDEr."""

from collections.abc import Sequence

import numpy as np

from diffjax.inference.decoding.ridge import fit_ridge
from diffjax.records import Weights
from diffjax.text.cider import cider_matrix
from diffjax.text.ngrams import Words
from diffjax.text.phrase_counts import PhraseCounts

_MOST_SENTENCES = 2000
_RIDGE = 3.0
_DISCOUNT = 0.5  # of a sentence's mean score: what suits every pair says little about this one
_CAUTION = 0.03  # CIDEr costs a wrong word little, and this costs it more
_PART_WEIGHTS = (1.0, 1.0, 0.5, 1.0)  # of the parts of a summary


def _unsupported(
    sentences: Sequence[Words], captions: Sequence[Sequence[Words]], phrase_counts: PhraseCounts
) -> np.ndarray:
    """[pairs, sentences]: the summed rarity of a sentence's words that a pair's captions lack."""
    words = sorted(set().union(*sentences))
    uses = np.array([np.isin(words, sentence) for sentence in sentences])
    lacks = np.array([~np.isin(words, list(set().union(*own))) for own in captions])
    return (lacks * list(map(phrase_counts.rarity, words))) @ uses.T


def fit_retrieval(
    summaries: Sequence[np.ndarray],
    captions: Sequence[Sequence[Words]],
    sentences: Sequence[Words],
    phrase_counts: PhraseCounts,
) -> tuple[list[Words], Weights]:
    """The best of `sentences`, and their forecast. `summaries` are parts [pairs, any size]."""
    scores = np.zeros((len(captions), len(sentences)))
    references = [words for own in captions for words in own]
    owners = np.repeat(np.arange(len(captions)), list(map(len, captions)))
    matches = cider_matrix(sentences, references, phrase_counts.rarity, clipped=False)
    # A sentence gets no credit for being its own pair's caption, only for being one again.
    first = {tuple(words): i for i, words in reversed(list(enumerate(references)))}
    matches[np.arange(len(sentences)), [first[tuple(words)] for words in sentences]] = 0
    np.add.at(scores, owners, matches.T)
    scores /= np.bincount(owners)[:, None]
    kept = np.argsort(-scores.mean(0), kind="stable")[:_MOST_SENTENCES]
    chosen, scores = [sentences[i] for i in kept], scores[:, kept]
    scores -= _DISCOUNT * scores.mean(0) + _CAUTION * _unsupported(chosen, captions, phrase_counts)
    return chosen, fit_ridge(summaries, _PART_WEIGHTS, scores, _RIDGE)
