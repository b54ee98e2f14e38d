"""Consensus decoding: of several samples, the one that agrees best with the others."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from diffjax.decoding.phrasing import LENGTH_SIGMA, ORDERS, Phrasing, Words, phrases_of


def mutual_cider(captions: Sequence[Words], phrasing: Phrasing) -> np.ndarray:
    """[i, j]: the CIDEr of caption i, with caption j as its only reference."""
    counts = [phrases_of(words) for words in captions]
    total = np.zeros((len(captions), len(captions)))
    for order in range(ORDERS):
        phrases = sorted({phrase for own in counts for phrase in own if phrase.count(" ") == order})
        weights = np.array([[own[phrase] for phrase in phrases] for own in counts], float)
        weights *= [phrasing.rarity(phrase) for phrase in phrases]
        norms = np.linalg.norm(weights, axis=1).clip(1e-9)
        overlaps = np.array([(np.minimum(own, weights) * weights).sum(1) for own in weights])
        total += overlaps / np.outer(norms, norms)
    lengths = np.array([len(words) for words in captions])
    gaps = np.subtract.outer(lengths, lengths)
    return 10 * total / ORDERS * np.exp(-(gaps**2) / (2 * LENGTH_SIGMA**2))


def consensus(samples: Sequence[Words], phrasing: Phrasing) -> int:
    """The index of the chosen sample.

    The samples first vote on whether anything changed. Otherwise "no change" would win most
    doubtful pairs, because its few wordings agree fully and those of a change never do.
    """
    texts, unchanged = [" ".join(words) for words in samples], set(phrasing.unchanged)
    calm = 2 * sum(text in unchanged for text in texts) > len(texts)
    votes = Counter(text for text in texts if (text in unchanged) == calm)
    firsts = [texts.index(text) for text in votes]
    agreement = mutual_cider([samples[i] for i in firsts], phrasing)
    # The wordings of "no change" are all true, so how often each was drawn is only noise.
    times = np.ones(len(votes)) if calm else np.array(list(votes.values()))
    scores = agreement @ times - (0 if calm else agreement.diagonal())
    return firsts[int(scores.round(9).argmax())]
