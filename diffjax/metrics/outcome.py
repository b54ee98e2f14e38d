"""How many captions were right, and how the others were wrong, in words that need no metric."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from diffjax.metrics.facts import FactCheck
from diffjax.metrics.statistics import Counts
from diffjax.metrics.summary import label
from diffjax.records import Pair
from diffjax.text.tokenizer import scoring_tokens

RIGHT, UNJUDGED = "", "worded otherwise"
MISSED, FALSE_ALARM = "a missed change", "a change where there is none"

_ENOUGH_TEST_PAIRS, _FEW_MISTAKES = 30, 0.05
_TO_LABEL = {MISSED: "with a change like those missed", FALSE_ALARM: "in which nothing changed"}


def faults_of(
    pairs: Sequence[Pair],
    captions: Sequence[str],
    unchanged: Sequence[bool],
    denials: Sequence[bool],
    facts: FactCheck,
    checks: Counts,
    are_worded: bool,
) -> list[str]:
    """For each pair, what is certainly wrong. Other words than a reference's may well be true."""

    def fault(i: int) -> str:
        words = scoring_tokens(captions[i])
        if words and words in map(scoring_tokens, pairs[i].captions) and not facts.wrong[i]:
            return RIGHT
        if denials[i] != unchanged[i]:
            return MISSED if denials[i] else FALSE_ALARM
        judged = {label(key): table[i, 0] for key, table in checks.items() if table[i, 1]}
        if wrong := [*facts.wrong[i], *(name for name, is_right in judged.items() if is_right < 1)]:
            return f"the wrong {wrong[0]}"
        return RIGHT if unchanged[i] or facts.right[i] or judged or not are_worded else UNJUDGED

    return list(map(fault, range(len(pairs))))


def outcome_of(faults: Collection[str]) -> dict[str, Any]:
    counts = Counter(faults)
    right, unjudged = counts.pop(RIGHT, 0), counts.pop(UNJUDGED, 0)
    return {"right": right, "unjudged": unjudged, "mistakes": dict(counts.most_common())}


def plain_words(summary: Mapping[str, Any], split: str = "test") -> list[str]:
    """Nothing for a run that was scored before outcomes were counted."""
    if not (outcome := summary.get("outcome")):
        return []
    right, unjudged, wrong = (
        outcome["right"],
        outcome["unjudged"],
        sum(outcome["mistakes"].values()),
    )
    pairs, surely = summary["pairs"], "certainly " * bool(unjudged)
    sentences = [
        f"Of {pairs:,} {split} caption{'s' * (pairs != 1)}, {right:,} {_are(right)} {surely}right "
        f"and {wrong:,} {_are(wrong)} {surely}wrong."
    ]
    if unjudged:
        sentences.append(
            f"Another {unjudged:,} rightly {'says' if unjudged == 1 else 'say'} that something "
            "changed, but in other words than the people who captioned them. Only a reader can "
            "tell how much of that is true."
        )
    return sentences


def advice(summary: Mapping[str, Any], trained_on: int) -> str:
    """What to do next, for somebody who labels pairs of their own."""
    if not (outcome := summary.get("outcome")):
        return ""
    more = f"Label about {max(100, round(trained_on // 2, -2)):,} more pairs"
    if (pairs := summary["pairs"]) < _ENOUGH_TEST_PAIRS:
        return f"{more}, and train again: a test of {pairs} says little."
    if sum(outcome["mistakes"].values()) > _FEW_MISTAKES * pairs:
        commonest = next(iter(outcome["mistakes"]))
        return (
            f"{more}, above all {_TO_LABEL.get(commonest, 'like its mistakes')}, and train again."
        )
    if outcome["unjudged"] > _FEW_MISTAKES * pairs:
        return (
            f"Read some captions that are worded otherwise. If too many are false: {more.lower()}."
        )
    return "It makes few mistakes, so try it on new pairs."


def _are(count: int) -> str:
    return "is" if count == 1 else "are"
