"""Published test scores, on the x1 scale, and why a run's own may not be comparable with them."""

import re
from dataclasses import dataclass

from diffjax.reports.runs import Run

_ATTENTION = "difference attention paper"
_DIRL = "DIRL supplement"
_SECOND_HAND = "second-hand"
_CITATIONS = {
    _ATTENTION: "“Attending to Visual Differences for Situated Language Generation in Changing "
    "Scenes”, which quotes some rows from earlier work",
    _DIRL: "the supplement to Tu et al., “Distractors-Immune Representation Learning with "
    "Cross-modal Contrastive Regularization for Change Captioning”",
    _SECOND_HAND: "later papers' tables and third-party notes, not checked against the originals",
}


@dataclass(frozen=True)
class Benchmark:
    name: str
    test_pairs: int
    keys: tuple[str, ...]
    systems: tuple[tuple[str, str, tuple[float | None, ...]], ...]  # name, source, one score a key
    remark: str = ""

    def sources(self) -> str:
        used = dict.fromkeys(source for _, source, _ in self.systems)
        return " ".join(f"{s[0].upper()}{s[1:]}: {_CITATIONS[s]}." for s in used)


_BENCHMARKS = {
    "blocks": Benchmark(
        "BLOCKS (logo boards, original images)",
        181,
        ("bleu4", "meteor", "cider", "target", "landmark"),
        (
            ("LSTM+Att", _ATTENTION, (0.38, 0.28, 0.27, 0.11, 0.28)),
            ("DUDA", _ATTENTION, (0.53, 0.37, 0.96, 0.59, 0.42)),
            ("TF-self-att-2", _ATTENTION, (0.34, 0.28, 0.35, 0.19, 0.26)),
            ("TF-self-att-8", _ATTENTION, (0.44, 0.32, 0.66, 0.37, 0.45)),
            ("TF-diff-att-2", _ATTENTION, (0.55, 0.38, 1.06, 0.73, 0.40)),
            ("TF-diff-att-8", _ATTENTION, (0.68, 0.43, 1.52, 0.86, 0.73)),
        ),
        "The paper's parser of targets and landmarks is more lenient than the one used here.",
    ),
    "spot_the_diff": Benchmark(
        "Spot-the-Diff",
        1270,
        ("bleu4", "meteor", "cider"),
        (
            ("DDLA", _ATTENTION, (0.085, 0.12, 0.328)),
            ("DUDA", _ATTENTION, (0.081, 0.115, 0.34)),
            ("M-VAM + RAF", _ATTENTION, (0.111, 0.129, 0.425)),
            ("TF-diff-att-2", _ATTENTION, (0.117, 0.137, 0.843)),
            ("DIRL + CCR", _SECOND_HAND, (0.103, None, 0.409)),
            ("M3Diff", _SECOND_HAND, (None, None, 0.711)),
        ),
        "TF-diff-att-2's CIDEr is far out of line with its BLEU and with later work, and its "
        "evaluation script was not released.",
    ),
    "clevr_change": Benchmark(
        "CLEVR-Change",
        7970,
        ("bleu4", "cider", "type", "target_shape", "target_color", "target_material"),
        (
            ("DUDA", _ATTENTION, (None, None, 0.79, 0.95, 0.99, 0.88)),
            ("TF-diff-att-8", _ATTENTION, (None, None, 0.47, 0.74, 0.72, 0.72)),
            ("DIRL + CCR, rerun by others", _SECOND_HAND, (0.562, 1.260, None, None, None, None)),
            ("CLIP4IDC", _SECOND_HAND, (0.569, 1.508, None, None, None, None)),
        ),
        "TF-diff-att-8 used the changed pairs only, and the paper's caption parser differs from "
        "the one used here. CLIP4IDC's CIDEr is 1.31 to 1.49 under other seeds.",
    ),
    "clevr_dc": Benchmark(
        "CLEVR-DC",
        4800,
        ("bleu4", "meteor", "rouge_l", "cider"),
        (
            ("Transformer", _DIRL, (0.489, None, 0.656, 0.796)),
            ("Transformer + DIRL", _DIRL, (0.505, 0.325, 0.658, 0.818)),
            ("DIRL + CCR", _DIRL, (0.514, 0.323, 0.663, 0.841)),
            ("DIRL + MEDIC", _SECOND_HAND, (0.585, None, None, 0.998)),
            ("M3Diff", _SECOND_HAND, (None, None, None, 1.094)),
        ),
    ),
    "levir_cc": Benchmark(
        "LEVIR-CC", 1929, ("bleu4", "cider"), (("HiSem", _SECOND_HAND, (0.658, 1.389)),)
    ),
}


def benchmark_for(run: Run) -> Benchmark | None:
    if run.dataset == "shapes":
        extreme = run.settings.get("distractors") == "extreme"
        return _BENCHMARKS["clevr_dc" if extreme else "clevr_change"]
    return _BENCHMARKS.get(run.dataset)


def departures(run: Run, benchmark: Benchmark) -> list[str]:
    """The known ways in which the run's test is not the published experiment."""
    found = []
    provenance, pairs = run.provenance("test"), run.summaries["test"]["pairs"]
    if run.dataset == "shapes":
        found.append(f"The shapes world is a generated, simpler stand-in for {benchmark.name}.")
    elif re.search(r"\b(drawn|generated)\b", provenance, re.IGNORECASE):
        found.append(f"{provenance.rstrip('.')}.")
    if pairs != benchmark.test_pairs:
        found.append(f"The test split has {pairs:,} pairs, not {benchmark.test_pairs:,}.")
    if run.dataset == "blocks" and run.settings.get("decoration") == "digit":
        found.append("The blocks show digits, not logos.")
    if run.dataset == "blocks" and run.augmentation == "on":
        found.append("Training was augmented from the true coordinates; the paper's was not.")
    return found
