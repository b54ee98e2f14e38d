"""Whether a caption states the right kind of change, to the right object."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from diffjax.files.problems import quoted
from diffjax.metrics.clevr_parser import parse_caption
from diffjax.metrics.statistics import Counts, mean_counts
from diffjax.records import CHANGE_TYPES, Pair
from diffjax.text.no_change import ChangeReader, says_no_change

UNREADABLE = "unreadable"
ROLES = ("target", "landmark")
ATTRIBUTES = ("shape", "color", "material")
_NEGATION = re.compile(
    r"\b(?:no|not|nothing|none|cannot|same|identical|unchanged)\b|n['’]t\b", re.I
)
_DENIAL = re.compile(
    r"\bno (?:\w+ )?(?:change|difference)s?\b|\bnothing (?:\w+ ){0,3}(?:changed|different)\b", re.I
)


def true_type(pair: Pair, grammar: str | None) -> str:
    """The data set's word for it, else the references'; "change" where the kind is not known."""
    if pair.change and (pair.change.type in CHANGE_TYPES or grammar != "clevr"):
        return pair.change.type
    if grammar == "clevr":
        votes = Counter(filter(None, (parse_caption(text).type for text in pair.captions)))
        return votes.most_common(1)[0][0] if votes else "change"
    unchanged = 2 * sum(map(says_no_change, pair.captions)) > len(pair.captions)
    return "no_change" if unchanged else "change"


def is_unchanged(pair: Pair, grammar: str | None) -> bool:
    return true_type(pair, grammar) == "no_change"


def change_reader(pairs: Sequence[Pair], grammar: str | None) -> ChangeReader:
    return ChangeReader((pair.captions, is_unchanged(pair, grammar)) for pair in pairs)


def detection_counts(
    captions: Sequence[str], unchanged: Sequence[bool], denies_change: Callable[[str], bool]
) -> Counts:
    denials = {caption: denies_change(caption) for caption in set(captions)}
    rows = [(denials[caption], truth) for caption, truth in zip(captions, unchanged, strict=True)]
    return {
        "detection": mean_counts([denied == truth for denied, truth in rows]),
        "missed_changes": mean_counts([None if truth else denied for denied, truth in rows]),
        "false_alarms": mean_counts([not denied if truth else None for denied, truth in rows]),
    }


def denial_warnings(
    pairs: Sequence[Pair],
    captions: Sequence[str],
    unchanged: Sequence[bool],
    denies_change: Callable[[str], bool],
) -> list[str]:
    """Where a sentence that counts as a change may be a denial in too many words."""
    alarms: list[str] = []
    labels: list[str] = []
    has_both = not all(unchanged)
    for pair, caption, is_calm in zip(pairs, captions, unchanged, strict=True):
        if is_calm and has_both:
            alarms += [caption] if _NEGATION.search(caption) and not denies_change(caption) else []
        elif not is_calm and pair.change is None:
            denials = list(filter(_DENIAL.search, pair.captions))
            labels += denials[:1] if 2 * len(denials) > len(pair.captions) else []
    warnings = []
    if alarms:
        warnings.append(
            "Detection and false alarms know only short denials, such as 'nothing has changed'. "
            f"{len(alarms):,} false alarms may be longer ones, such as {quoted(alarms[0], 120)}."
        )
    if labels:
        warnings.append(
            f"{len(labels):,} pairs count as changed, though their references may be long denials, "
            f"such as {quoted(labels[0], 120)}. A 'changed' column settles that."
        )
    return warnings


def follows_clevr_grammar(captions: Sequence[str]) -> bool:
    """Whether nearly all of a sample of the captions that state a change are CLEVR's."""
    readings = map(parse_caption, captions[:: max(1, len(captions) // 500)])
    changes = [reading.grammatical for reading in readings if reading.type != "no_change"]
    return bool(changes) and sum(changes) >= 0.9 * len(changes)


def clevr_counts(pairs: Sequence[Pair], captions: Sequence[str], types: Sequence[str]) -> Counts:
    right_type = [
        parse_caption(caption).type == kind if kind in CHANGE_TYPES else None
        for caption, kind in zip(captions, types, strict=True)
    ]
    rows = [_judge_attributes(c, pair.captions) for pair, c in zip(pairs, captions, strict=True)]
    keys = [f"{role}_{attribute}" for role in ROLES for attribute in ATTRIBUTES]
    return {"type": mean_counts(right_type)} | {
        key: mean_counts([row.get(key) for row in rows]) for key in keys
    }


def confusion_matrix(captions: Sequence[str], types: Sequence[str]) -> dict[str, Any]:
    """Counts by [true type][stated type]."""
    stated = [parse_caption(caption).type or UNREADABLE for caption in captions]
    labels = [*CHANGE_TYPES, UNREADABLE] if UNREADABLE in stated else list(CHANGE_TYPES)
    cells = Counter(zip(types, stated, strict=True))
    return {"labels": labels, "counts": [[cells[a, b] for b in labels] for a in labels]}


def _judge_attributes(caption: str, references: Sequence[str]) -> dict[str, bool]:
    """For each attribute that the caption mentions, whether some reference gives that value."""
    said, others = parse_caption(caption), [parse_caption(text) for text in references]
    return {
        f"{role}_{attribute}": any(
            getattr(getattr(other, role), attribute, None) == value for other in others
        )
        for role in ROLES
        for attribute in ATTRIBUTES
        if (value := getattr(getattr(said, role), attribute, None))
    }
