"""Published test scores, on the x1 scale."""

from dataclasses import dataclass

ATTENTION = "difference attention paper"
DIRL = "DIRL supplement"
SECOND_HAND = "second-hand"
_CITATIONS = {
    ATTENTION: "“Attending to Visual Differences for Situated Language Generation in Changing "
    "Scenes”, which quotes some rows from earlier work",
    DIRL: "the supplement to Tu et al., “Distractors-Immune Representation Learning with "
    "Cross-modal Contrastive Regularization for Change Captioning”",
    SECOND_HAND: "later papers' tables and third-party notes, not checked against the originals",
}


@dataclass(frozen=True)
class Benchmark:
    name: str
    test_pairs: int
    keys: tuple[str, ...]
    systems: tuple[tuple[str, str, tuple[float | None, ...]], ...]  # name, source, one score a key
    remark: str = ""
    departures: tuple[str, ...] = ()  # how the chosen settings differ from the published test
    by_type: tuple["Benchmark", ...] = ()  # each is named after a score, and its keys are types

    def sources(self) -> str:
        used = dict.fromkeys(source for _, source, _ in self.systems)
        return " ".join(f"{s[0].upper()}{s[1:]}: {_CITATIONS[s]}." for s in used)
