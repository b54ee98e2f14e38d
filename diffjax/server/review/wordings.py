"""The captions written so far, which keep new ones consistent."""

from collections import Counter

from diffjax.server.review.choosing import folded
from diffjax.server.review.sheet import Sheet
from diffjax.text.no_change import says_no_change

_NO_CHANGE = "there is no change"
_OFFERED = 4


def completions(sheet: Sheet, typed: str) -> list[tuple[str, int]]:
    """Captions that hold all the typed words, with their counts; first those that begin so."""
    start, words = folded(typed).strip(), folded(typed).split()
    counts = Counter(text for entry in sheet.entries.values() for text in entry.label.texts)
    plain = ((text, folded(text)) for text in counts)
    found = {text: own for text, own in plain if all(word in own for word in words)}
    best = sorted(found, key=lambda text: (not found[text].startswith(start), -counts[text]))
    return [(text, counts[text]) for text in best[:_OFFERED]]


def no_change_caption(sheet: Sheet) -> str:
    """The user's own commonest wording, in whatever language."""
    return max(counts := _of_unchanged_pairs(sheet), key=counts.__getitem__, default=_NO_CHANGE)


def states_change(sheet: Sheet, texts: list[str]) -> bool:
    known = _of_unchanged_pairs(sheet)
    return not all(text in known or says_no_change(text) for text in texts)


def _of_unchanged_pairs(sheet: Sheet) -> Counter[str]:
    labels = (entry.label for entry in sheet.entries.values() if entry.label.changed is False)
    return Counter(text for label in labels for text in label.texts)
