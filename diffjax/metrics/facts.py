"""Whether captions state the phrases that a table's fact columns hold for their pairs."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from diffjax.files.captions.phrases import Phrase, PhraseMatcher, phrase_of
from diffjax.metrics.fact_confusion import fact_confusion
from diffjax.metrics.statistics import Counts, mean_counts
from diffjax.records import Facts, Pair

FACT_PREFIX = "fact_"  # No other key of a summary begins so, whatever a column is called.
MOST_WRONG_CASES = 100
_REFERENCES_SAMPLED = 500

WrongFacts = dict[str, dict[str, list[str]]]
"""For each column that a caption has wrong, the `true` and the `stated` phrases."""


def fact_key(column: str) -> str:
    return FACT_PREFIX + "_".join(re.findall(r"[^\s_]+", column.casefold()))


def is_fact_score(key: str) -> bool:
    return key == "facts" or key.startswith(FACT_PREFIX)


class _Column:
    def __init__(self, name: str, facts: Facts, pairs: Sequence[Pair], captions: Sequence[str]):
        written = dict.fromkeys(text for texts in facts[name].values() for text in texts)
        self.spelling = {phrase_of(text): text for text in reversed(written)}
        self.matcher = PhraseMatcher(self.spelling)
        self.true = [frozenset(map(phrase_of, facts[name].get(pair.id, ()))) for pair in pairs]
        self.stated = list(map(self.matcher.find, captions))

    def spelled(self, phrases: frozenset[Phrase]) -> list[str]:
        return [self.spelling[phrase] for phrase in sorted(phrases)]


class FactCheck:
    """One caption a pair, judged on every column. Without columns, it judges nothing."""

    def __init__(
        self,
        facts: Facts,
        pairs: Sequence[Pair],
        captions: Sequence[str],
        unchanged: Sequence[bool],
    ):
        self._pairs, self._captions = pairs, captions
        self._columns = {name: _Column(name, facts, pairs, captions) for name in facts}
        # Only English references tell that a pair is unchanged; in any language, it has no facts.
        self._judged = [
            i
            for i, pair in enumerate(pairs)
            if facts and not unchanged[i]
            if pair.change or any(column.true[i] for column in self._columns.values())
        ]
        self.wrong: list[WrongFacts] = [{} for _ in pairs]
        self.right: list[bool | None] = [None] * len(pairs)  # None for a pair that is not judged
        for i in self._judged:
            self.wrong[i] = {
                name: {"true": c.spelled(c.true[i]), "stated": c.spelled(c.stated[i])}
                for name, c in self._columns.items()
                if c.true[i] != c.stated[i]
            }
            self.right[i] = not self.wrong[i]

    def counts(self) -> Counts:
        if not self._judged:
            return {}
        counts = {"facts": mean_counts(self.right)}
        for name in self._columns:
            rows = zip(self.right, self.wrong, strict=True)
            values = [None if right is None else name not in wrong for right, wrong in rows]
            counts[fact_key(name)] = mean_counts(values)
        return counts

    def details(self) -> dict[str, Any]:
        """Ready for JSON, and of a bounded size."""
        wrong = [i for i in self._judged if self.wrong[i]]
        return {
            "columns": list(self._columns),
            "pairs": len(self._judged),
            "wrong": len(wrong),
            "confusion": [
                {"column": name}
                | fact_confusion([(c.true[i], c.stated[i]) for i in self._judged], c.spelling)
                for name, c in self._columns.items()
            ],
            "wrong_cases": [
                {"id": self._pairs[i].id, "caption": self._captions[i], "facts": self.wrong[i]}
                for i in wrong[:MOST_WRONG_CASES]
            ],
        }

    def fingerprints(self) -> dict[str, str]:
        """By score. Two systems' scores are comparable only where they had the same facts."""
        prints = {}
        for name, column in self._columns.items():
            truth = sorted((self._pairs[i].id, sorted(column.true[i])) for i in self._judged)
            prints[fact_key(name)] = _digest([sorted(column.spelling), truth])
        return prints | {"facts": _digest(sorted(prints.values()))} if prints else {}

    def warnings(self) -> list[str]:
        if self._columns and not self._judged:
            return ["Facts were not scored, because none of these pairs is a changed one."]
        sample = self._judged[:: max(1, len(self._judged) // _REFERENCES_SAMPLED)]
        warnings = []
        for name, column in self._columns.items():
            right = [
                column.matcher.find(text) == column.true[i]
                for i in sample
                for text in self._pairs[i].captions
            ]
            if sum(right) < len(right) / 2:
                warnings.append(
                    f"Only {sum(right) / len(right):.0%} of the references are themselves right on "
                    f"the fact {name!r}. Its cells should hold the very words that captions use."
                )
        return warnings


def describe_wrong(wrong: WrongFacts) -> list[str]:
    """A line for each column."""

    def listed(phrases: Sequence[str]) -> str:
        return " and ".join(f"“{phrase}”" for phrase in phrases) or "nothing"

    return [
        f"{column}: states {listed(sides['stated'])}, should state {listed(sides['true'])}"
        for column, sides in wrong.items()
    ]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
