"""Which phrase of a fact column is stated in place of which."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from diffjax.files.captions.phrases import Phrase

MOST_PHRASES = 12
OTHER, ANOTHER, SEVERAL, NONE = "(other)", "(another)", "(several)", "(none)"

_Phrases = frozenset[Phrase]
_Label = Phrase | str


def fact_confusion(
    cases: Sequence[tuple[_Phrases, _Phrases]], spelling: Mapping[Phrase, str]
) -> dict[str, Any]:
    """`labels`, and `counts[true][stated]`, from each pair's true and stated phrases."""
    uses = Counter(phrase for true, stated in cases for phrase in (*true, *stated))
    shown = sorted(sorted(uses, key=lambda phrase: (-uses[phrase], phrase))[:MOST_PHRASES])

    def merged(label: _Label) -> _Label:
        return label if isinstance(label, str) or label in shown else OTHER

    cells: Counter[tuple[_Label, _Label]] = Counter()
    for true, stated in (cell for case in cases for cell in _cells(*case)):
        row, column = merged(true), merged(stated)
        # The diagonal is for what is right, also among the phrases that share one label.
        cells[row, ANOTHER if row == column and true != stated else column] += 1
    used = {label for cell in cells for label in cell}
    labels: list[_Label] = [
        *shown,
        *(label for label in (OTHER, ANOTHER, SEVERAL, NONE) if label in used),
    ]
    return {
        "labels": [label if isinstance(label, str) else spelling[label] for label in labels],
        "counts": [[cells[row, column] for column in labels] for row in labels],
    }


def _cells(true: _Phrases, stated: _Phrases) -> Iterator[tuple[_Label, _Label]]:
    """One for each true phrase, and one for each phrase that is stated in place of none."""
    yield from ((phrase, phrase) for phrase in true & stated)
    missed, invented = true - stated, stated - true
    if not true and not stated:
        yield NONE, NONE
    elif not missed:
        yield from ((NONE, phrase) for phrase in invented)
    else:
        instead = SEVERAL if len(invented) > 1 else next(iter(invented), NONE)
        yield from ((phrase, instead) for phrase in missed)
