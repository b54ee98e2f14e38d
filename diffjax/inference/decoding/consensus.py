"""Consensus decoding: of several samples, the one that agrees best with the others."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from diffjax.text.cider import cider_matrix
from diffjax.text.ngrams import Words, phrases_of
from diffjax.text.phrase_counts import PhraseCounts


def mutual_cider(captions: Sequence[Words], phrase_counts: PhraseCounts) -> np.ndarray:
    """[i, j]: the CIDEr of caption i, with caption j as its only reference."""
    return cider_matrix(captions, captions, phrase_counts.rarity)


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
