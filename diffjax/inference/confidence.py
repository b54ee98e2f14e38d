"""How sure a caption is."""

from collections.abc import Sequence
from dataclasses import replace

from diffjax.decoding.consensus import support
from diffjax.records import Caption
from diffjax.text.ngrams import Words
from diffjax.text.vocabulary import Vocabulary

_ALTERNATIVES = 3
# On photographs, doubt about the change foretells a poor caption better than doubt about words.
_WEIGHT_OF_WORDING = 0.25


def with_confidence(
    caption: Caption, samples: Sequence[Words], denies_change: bool, vocabulary: Vocabulary
) -> Caption:
    confidence, others = support(caption.words, samples)
    if (changed := caption.change_probability) is not None:
        # All wordings of "no change" are equally true, so doubt between them does not count.
        sign, wording = (-1, 1) if denies_change else (1, confidence)
        confidence = max(0.0, sign * (2 * changed - 1)) * wording**_WEIGHT_OF_WORDING
    alternatives = tuple(map(vocabulary.sentence, others[:_ALTERNATIVES]))
    return replace(caption, confidence=round(confidence, 4), alternatives=alternatives)
