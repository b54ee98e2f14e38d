"""Which pairs to show, and in what order."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from diffjax.server.review.opinions import Gist
from diffjax.server.review.sheet import Entry, Sheet

_NOTHING = Gist()
_MOST_COMPARED = 2_000
_PICKS = 100  # The page asks again long before they are used up.
_EVERY_NTH_IS_UNCHANGED = 4

FILTERS: dict[str, Callable[[Entry, Gist], object]] = {
    "todo": lambda entry, _: entry.label.status == "todo",
    "labelled": lambda entry, _: entry.label.captions,
    "skipped": lambda entry, _: entry.label.skipped,
    "all": lambda *_: True,
    "accepted": lambda entry, _: any(c.origin == "accepted" for c in entry.label.captions),
    "unchanged": lambda entry, _: entry.label.changed is False,
    "doubtful": lambda _, gist: gist.is_doubtful,
    "unfamiliar": lambda _, gist: "unfamiliar" in gist.doubts,
    "seems_changed": lambda _, gist: gist.changed,
    "seems_unchanged": lambda _, gist: gist.looks and not gist.changed,
    "failed": lambda _, gist: gist.error,
}


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def chosen(sheet: Sheet, gists: Mapping[str, Gist], among: str, search: str) -> list[Entry]:
    """In the table's order. Each word of `search` is in the name, a caption or a cell."""
    passes, words = FILTERS[among], folded(search).split()

    def matches(entry: Entry) -> bool:
        texts = [sheet.name_of(entry), *entry.label.texts, *sheet.own_cells(entry).values()]
        if not entry.label.captions:
            texts += [gists.get(entry.id, _NOTHING).caption, *sheet.offered(entry)]
        text = folded("\n".join(texts))
        return all(word in text for word in words)

    passed = [
        entry for entry in sheet.entries.values() if passes(entry, gists.get(entry.id, _NOTHING))
    ]
    return list(filter(matches, passed)) if words else passed


def most_useful_first(
    ids: Sequence[str], labelled: Sequence[str], gists: Mapping[str, Gist]
) -> list[str]:
    """Pairs without an opinion follow in the order given.

    A pair's use is the model's doubt, plus how unlike it looks to the labelled pairs and to those
    before it.
    """
    known = dict(gists)  # which grows meanwhile
    judged = sorted(
        (i for i in ids if known.get(i, _NOTHING).looks), key=lambda i: (-_doubt(known[i]), i)
    )
    compared = judged[:_MOST_COMPARED]
    done = [known[i] for i in labelled if known.get(i, _NOTHING).looks][-_MOST_COMPARED:]
    picks = [compared[n] for n in _picks([known[i] for i in compared], done)] if compared else []
    return list(dict.fromkeys([*picks, *judged, *ids]))


def _doubt(gist: Gist) -> float:
    unsure = 0 if gist.confidence is None else 1 - gist.confidence
    return unsure + 0.5 * bool(gist.doubts)


def _picks(candidates: Sequence[Gist], done: Sequence[Gist]) -> list[int]:
    looks = _matrix(candidates)
    doubt = np.array(list(map(_doubt, candidates)))
    changed = np.array([gist.changed for gist in candidates])
    nearest = _distances(looks, _matrix(done) if done else looks.mean(0)[None]).min(1)
    is_left, picks = np.ones(len(looks), bool), []
    for turn in range(1, min(_PICKS, len(looks)) + 1):
        # A model that is shown only changes learns to see one in every pair.
        unchanged = is_left & ~changed
        among = unchanged if turn % _EVERY_NTH_IS_UNCHANGED == 0 and unchanged.any() else is_left
        use = doubt + nearest / (nearest[is_left].max() or 1)
        picks.append(pick := int(np.where(among, use, -1).argmax()))
        is_left[pick] = False
        nearest = np.minimum(nearest, _distances(looks, looks[pick, None])[:, 0])
    return picks


def _matrix(gists: Sequence[Gist]) -> np.ndarray:
    content = b"".join(gist.looks for gist in gists)
    return np.frombuffer(content, np.uint8).reshape(len(gists), -1).astype(np.float32)


def _distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = np.square(some).sum(1)[:, None] + np.square(others).sum(1) - 2 * some @ others.T
    return np.sqrt(squares.clip(0))
