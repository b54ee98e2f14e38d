"""How much a system leans on one stock phrase, beside how much the references do."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from diffjax.metrics.statistics import Counts, mean_counts
from diffjax.text.ngrams import phrases_of
from diffjax.vocabulary import caption_words, sentence_of

_WORDS_IN_A_ROW = 5


def commonest_phrase(
    captions: Sequence[str], references: Iterable[str], denies_change: Callable[[str], bool]
) -> tuple[Counts, dict[str, Any]]:
    """The counts of its share, and a record for JSON. Both are empty if no change is stated."""
    said, written = (
        Counter({text: times for text, times in Counter(texts).items() if not denies_change(text)})
        for texts in (captions, references)
    )
    if not said:
        return {}, {}
    phrase, holding = _commonest(_holding(said)), _holding(written)
    theirs = _commonest(holding)
    holds = {text: phrase in _phrases(text) for text in said}
    record = {
        "phrase": sentence_of(phrase.split()),
        "captions": said.total(),
        "share_in_references": holding[phrase] / max(written.total(), 1),
        "references_phrase": sentence_of(theirs.split()),
        "references_share": holding[theirs] / max(written.total(), 1),
    }
    return {"commonest_phrase_share": mean_counts(list(map(holds.get, captions)))}, record


def _phrases(text: str) -> Counter[str]:
    return phrases_of(caption_words(text), [_WORDS_IN_A_ROW])


def _holding(texts: Counter[str]) -> Counter[str]:
    """How many of the texts hold each phrase."""
    holding: Counter[str] = Counter()
    for text, times in texts.items():
        holding.update(dict.fromkeys(_phrases(text), times))
    return holding


def _commonest(holding: Counter[str]) -> str:
    return min(holding, key=lambda phrase: (-holding[phrase], phrase), default="")
