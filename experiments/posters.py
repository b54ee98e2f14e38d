"""python -m experiments.posters --data=FOLDER [--run=NAME] [--seeds=0,1] [FLAGS]

Designs whose text was edited, with the instruction as the caption. FOLDER holds the table pairs.csv
that docs/results.md describes. Its columns `kind` and `quoted` are only scored against.
"""

import csv
import re
from dataclasses import dataclass, fields, replace
from pathlib import Path
from statistics import mean

from diffjax.cli.experiment import experiment
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.options import Values
from diffjax.records import Dataset, Pair

# The first that matches a caption gives the kind of edit that it states.
_KINDS = {
    "text_delete": "delet|remov|eras",
    "text_insert": r"\badd\b|insert",
    "text_relocation": r"\bmove|rotat|swap|exchang|shift",
    "scaling": "enlarg|reduc|scal|siz|shrink|bigger|larger|smaller",
    "text_attribute": "font|colou?r|bold|italic",
    "text_change": "",
}


@dataclass(frozen=True)
class Poster(Pair):
    kind: str = ""
    quoted: str = ""


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


class Posters(PairsConfig):
    def load(self, path: Path | None) -> Dataset:
        dataset = super().load(path)
        with Path(path or "").open(encoding="utf-8-sig", newline="") as file:
            rows = {row["id"]: row for row in csv.DictReader(file)}

        def poster(pair: Pair) -> Pair:
            own = {field.name: getattr(pair, field.name) for field in fields(pair)}
            return Poster(**own, kind=rows[pair.id]["kind"], quoted=rows[pair.id]["quoted"])

        return replace(dataset, splits={k: list(map(poster, x)) for k, x in dataset.splits.items()})

    def metrics(self, pair: Pair, caption: str) -> dict[str, float]:
        assert isinstance(pair, Poster)
        stated = next(kind for kind, rule in _KINDS.items() if re.search(rule, caption.lower()))
        scores = {"kind_of_edit": float(stated == pair.kind)}
        if quoted := _words(pair.quoted):
            scores["quoted_words"] = mean(float(word in _words(caption)) for word in quoted)
        return scores


DATASET = "experiments.posters:Posters"
RUNS: dict[str, Values] = {
    "vlm": dict(data="pairs.csv", model="vlm"),
    "vlm-no-difference": dict(data="pairs.csv", model="vlm", difference_tokens=0),
    "default": dict(data="pairs.csv"),
}
# Test scores, rounded from docs/results.md.
EXPECTED = {
    "default": dict(kind_of_edit=0.57, quoted_words=0.03, cider=0.53),
    "vlm": dict(kind_of_edit=0.68, quoted_words=0.67, cider=1.5),
    "vlm-no-difference": dict(kind_of_edit=0.21, quoted_words=0.56, cider=0.87),
}

if __name__ == "__main__":
    experiment(DATASET, __doc__, RUNS, EXPECTED, name="posters")
