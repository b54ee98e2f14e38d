"""Which pairs to show, and in what order."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from diffjax.server.review.sheet import Entry, Sheet
from diffjax.server.review.suggestions import Summary

_NOTHING = Summary()
_MOST_COMPARED = 2_000
_PICKS = 100  # The page asks again long before they are used up.
_EVERY_NTH_IS_UNCHANGED = 4

FILTERS: dict[str, Callable[[Entry, Summary], object]] = {
    "todo": lambda entry, _: entry.label.status == "todo",
    "labelled": lambda entry, _: entry.label.captions,
    "skipped": lambda entry, _: entry.label.skipped,
    "all": lambda *_: True,
    "accepted": lambda entry, _: any(c.origin == "accepted" for c in entry.label.captions),
    "unchanged": lambda entry, _: entry.label.changed is False,
    "doubtful": lambda entry, summary: entry.label.status == "todo" and summary.is_doubtful,
    "unfamiliar": lambda _, summary: "unfamiliar" in summary.doubts,
    "seems_changed": lambda _, summary: summary.changed,
    "seems_unchanged": lambda _, summary: summary.descriptor and not summary.changed,
    "failed": lambda _, summary: summary.error,
}


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def chosen(sheet: Sheet, summaries: Mapping[str, Summary], among: str, search: str) -> list[Entry]:
    """In the table's order. Each word of `search` is in the name, a caption or a cell."""
    passes, words = FILTERS[among], folded(search).split()

    def matches(entry: Entry) -> bool:
        texts = [sheet.name_of(entry), *entry.label.texts, *sheet.own_cells(entry).values()]
        if not entry.label.captions:
            texts += [summaries.get(entry.id, _NOTHING).caption, *sheet.offered(entry)]
        text = folded("\n".join(texts))
        return all(word in text for word in words)

    passed = [
        entry
        for entry in sheet.entries.values()
        if passes(entry, summaries.get(entry.id, _NOTHING))
    ]
    return list(filter(matches, passed)) if words else passed


def most_useful_first(
    ids: Sequence[str], labelled: Sequence[str], summaries: Mapping[str, Summary]
) -> list[str]:
    """Pairs without a suggestion follow in the order given.

    A pair's use is the model's doubt, plus how unlike it looks to the labelled pairs and to those
    before it.
    """
    known = dict(summaries)  # which grows meanwhile
    examined = sorted(
        (i for i in ids if known.get(i, _NOTHING).descriptor), key=lambda i: (-_doubt(known[i]), i)
    )
    compared = examined[:_MOST_COMPARED]
    done = [known[i] for i in labelled if known.get(i, _NOTHING).descriptor][-_MOST_COMPARED:]
    picks = [compared[n] for n in _picks([known[i] for i in compared], done)] if compared else []
    return list(dict.fromkeys([*picks, *examined, *ids]))


def _doubt(summary: Summary) -> float:
    unsure = 0 if summary.confidence is None else 1 - summary.confidence
    return unsure + 0.5 * bool(summary.doubts)


def _picks(candidates: Sequence[Summary], done: Sequence[Summary]) -> list[int]:
    descriptors = _matrix(candidates)
    doubt = np.array(list(map(_doubt, candidates)))
    changed = np.array([summary.changed for summary in candidates])
    nearest = _distances(descriptors, _matrix(done) if done else descriptors.mean(0)[None]).min(1)
    is_left, picks = np.ones(len(descriptors), bool), []
    for turn in range(1, min(_PICKS, len(descriptors)) + 1):
        # A model that is shown only changes learns to see one in every pair.
        unchanged = is_left & ~changed
        among = unchanged if turn % _EVERY_NTH_IS_UNCHANGED == 0 and unchanged.any() else is_left
        use = doubt + nearest / (nearest[is_left].max() or 1)
        picks.append(pick := int(np.where(among, use, -1).argmax()))
        is_left[pick] = False
        nearest = np.minimum(nearest, _distances(descriptors, descriptors[pick, None])[:, 0])
    return picks


def _matrix(summaries: Sequence[Summary]) -> np.ndarray:
    content = b"".join(summary.descriptor for summary in summaries)
    return np.frombuffer(content, np.uint8).reshape(len(summaries), -1).astype(np.float32)


def _distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = np.square(some).sum(1)[:, None] + np.square(others).sum(1) - 2 * some @ others.T
    return np.sqrt(squares.clip(0))
