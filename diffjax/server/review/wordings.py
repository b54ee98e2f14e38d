"""The captions written so far, which keep new ones consistent."""

from collections import Counter

from diffjax.files.text import read_text
from diffjax.server.review.choosing import folded
from diffjax.server.review.label import tidy_caption
from diffjax.server.review.sheet import Sheet
from diffjax.text.no_change import says_no_change

_NO_CHANGE = "there is no change"
_OWN_WORDINGS = "no_change.txt"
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
    """The user's own wording, or else her commonest caption whose words deny a change."""
    denials = filter(says_no_change, (text for text, _ in _of_unchanged_pairs(sheet).most_common()))
    return next(iter(_own_wordings(sheet)), None) or next(denials, _NO_CHANGE)


def states_change(sheet: Sheet, texts: list[str]) -> bool:
    """By the words alone. Another row's `changed` may be a slip, or hold for that pair only."""
    own = set(map(folded, _own_wordings(sheet)))
    return not all(folded(text) in own or says_no_change(text) for text in texts)


def wording_notes(sheet: Sheet) -> list[str]:
    """For a table whose unchanged pairs seem to be captioned in another language."""
    texts = _of_unchanged_pairs(sheet)
    if not texts or _own_wordings(sheet) or any(map(says_no_change, texts)):
        return []
    file = f"{sheet.folder.name}/{_OWN_WORDINGS}"
    return [f'"No change" writes "{_NO_CHANGE}". For words of your own, put them into {file}.']


def _own_wordings(sheet: Sheet) -> list[str]:
    file = sheet.folder / _OWN_WORDINGS
    lines = read_text(file).splitlines() if file.exists() else []
    return list(filter(None, map(tidy_caption, lines)))


def _of_unchanged_pairs(sheet: Sheet) -> Counter[str]:
    labels = (entry.label for entry in sheet.entries.values() if entry.label.changed is False)
    return Counter(text for label in labels for text in label.texts)
