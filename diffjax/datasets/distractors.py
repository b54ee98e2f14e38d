"""Scenes that give two pairs: a change, and a distractor in which only the view differs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from diffjax.datasets.config import DataConfig
from diffjax.options import option
from diffjax.records import Dataset, Pair


def is_distractor(pair: Pair) -> bool:
    return pair.change is not None and pair.change.type == "no_change"


@dataclass(frozen=True)
class DistractorsConfig(DataConfig):
    changed_only: bool = option(False, "Leave the distractor pairs out.")
    swap_distractors: bool = option(
        False, "Also train with each scene's first image and its distractor swapped."
    )

    def training_pairs(self, data: Dataset) -> Sequence[Pair]:
        pairs = data.splits["train"]
        if not self.swap_distractors:
            return pairs
        views = {p.group: p.after for p in pairs if p.group is not None and is_distractor(p)}
        return pairs + [
            replace(p, before=views[p.group], after=p.before if is_distractor(p) else p.after)
            for p in pairs
            if p.group in views
        ]
