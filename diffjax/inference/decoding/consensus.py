"""Consensus decoding: of several samples, the one that agrees best with the others."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from diffjax.text.ngrams import LENGTH_SIGMA, ORDERS, Words, phrases_of
from diffjax.text.phrase_counts import PhraseCounts


def mutual_cider(captions: Sequence[Words], phrase_counts: PhraseCounts) -> np.ndarray:
    """[i, j]: the CIDEr of caption i, with caption j as its only reference."""
    counts = [phrases_of(words) for words in captions]
    columns = {phrase: i for i, phrase in enumerate(dict.fromkeys(chain(*counts)))}
    table = np.zeros((len(captions), len(columns)))
    for row, own in zip(table, counts, strict=True):
        row[[columns[phrase] for phrase in own]] = list(own.values())
    orders = np.array([phrase.count(" ") for phrase in columns])
    rarities = np.array([phrase_counts.rarity(phrase) for phrase in columns])
    total = np.zeros((len(captions), len(captions)))
    for order in range(ORDERS):
        times, rarity = table[:, orders == order], rarities[orders == order]
        norms = np.linalg.norm(times * rarity, axis=1).clip(1e-9)
        # The lesser of two counts is the number of levels that both reach.
        for reached in (times > level for level in range(int(times.max(initial=0)))):
            total += reached @ (reached * times * rarity**2).T / np.outer(norms, norms)
    lengths = np.array([len(words) for words in captions])
    gaps = np.subtract.outer(lengths, lengths)
    return 10 * total / ORDERS * np.exp(-(gaps**2) / (2 * LENGTH_SIGMA**2))


def votes_no_change(samples: Sequence[Words], phrase_counts: PhraseCounts) -> bool:
    """For a model that is not told the verdict.

    Without this vote, "no change" would win most doubtful pairs, because its few wordings agree
    fully and those of a change never do.
    """
    return 2 * sum(phrase_counts.is_calm(" ".join(words)) for words in samples) > len(samples)


def usual_no_change(phrase_counts: PhraseCounts) -> Words:
    """The wording that agrees best with the unchanged training pairs' captions, if any."""
    wordings = [words for text in phrase_counts.unchanged if (words := text.split())]
    if not wordings:
        return ()
    times = [min(phrase_counts.frequencies.get(x, 1) for x in phrases_of(own)) for own in wordings]
    return wordings[int((mutual_cider(wordings, phrase_counts) @ times).round(9).argmax())]


def consensus(samples: Sequence[Words], phrase_counts: PhraseCounts, is_change: bool) -> int:
    """The index of the chosen sample, among those that agree with `is_change` if any do."""
    texts, calm = [" ".join(words) for words in samples], not is_change
    side = [text for text in texts if phrase_counts.is_calm(text) == calm] or texts
    votes = Counter([text for text in side if calm and text in phrase_counts.unchanged] or side)
    firsts = [texts.index(text) for text in votes]
    agreement = mutual_cider([samples[i] for i in firsts], phrase_counts)
    # The wordings of "no change" are all true, so how often each was drawn is only noise.
    times = np.ones(len(votes)) if calm else np.array(list(votes.values()))
    scores = agreement @ times - (0 if calm else agreement.diagonal())
    return firsts[int(scores.round(9).argmax())]


def support(caption: Words, samples: Sequence[Words]) -> tuple[float, list[Words]]:
    """How far the samples agree with a caption, from 0 to 1; and the others, best agreed first."""
    votes = Counter(map(tuple, samples))
    captions = list(dict.fromkeys([tuple(caption), *votes]))
    similarities = mutual_cider(captions, PhraseCounts())
    scores = similarities @ [votes[words] for words in captions] / len(samples)
    ranked = np.argsort(-scores.round(9), kind="stable")
    # The root spreads out the low values that free wording gives.
    agreement = min(1.0, float(scores[0] / (similarities[0, 0] or 1))) ** 0.5
    return agreement, [captions[i] for i in ranked if i]
