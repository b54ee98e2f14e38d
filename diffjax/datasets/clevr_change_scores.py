"""Published test scores on CLEVR-Change."""

from diffjax.datasets.published import ATTENTION, SECOND_HAND, Benchmark

_PAIRS = 7970
_TYPES = ("color", "material", "add", "drop", "move")
# The paper does not say which set gave CIDEr its word frequencies; the field scores a type alone.
_BY_TYPE = {
    "own_set_cider": {
        "DUDA": (1.20, 0.87, 1.08, 1.03, 0.56),
        "M-VAM + RAF": (1.22, 0.98, 1.26, 1.16, 0.82),
        "M-VAM + RAF, changed pairs only": (1.35, 1.08, 1.30, 1.13, 1.07),
        "TF-self-att-2": (0.69, 0.44, 0.56, 0.47, 0.43),
        "TF-self-att-8": (0.77, 0.57, 0.27, 0.60, 0.45),
        "TF-diff-att-2": (0.62, 0.49, 0.77, 0.45, 0.57),
        "TF-diff-att-8": (0.68, 0.58, 0.60, 0.62, 0.80),
    },
    "meteor": {
        "DUDA": (0.33, 0.27, 0.33, 0.31, 0.24),
        "M-VAM + RAF": (0.36, 0.32, 0.38, 0.36, 0.28),
        "M-VAM + RAF, changed pairs only": (0.38, 0.36, 0.38, 0.37, 0.36),
        "TF-self-att-2": (0.27, 0.25, 0.27, 0.27, 0.26),
        "TF-self-att-8": (0.29, 0.27, 0.22, 0.29, 0.26),
        "TF-diff-att-2": (0.29, 0.28, 0.32, 0.28, 0.28),
        "TF-diff-att-8": (0.30, 0.30, 0.29, 0.31, 0.32),
    },
    "spice": {
        "DUDA": (0.21, 0.18, 0.22, 0.22, 0.15),
        "M-VAM + RAF": (0.28, 0.27, 0.31, 0.32, 0.23),
        "M-VAM + RAF, changed pairs only": (0.30, 0.30, 0.32, 0.33, 0.30),
        "TF-self-att-2": (0.19, 0.17, 0.18, 0.20, 0.18),
        "TF-self-att-8": (0.20, 0.17, 0.15, 0.20, 0.18),
        "TF-diff-att-2": (0.20, 0.20, 0.24, 0.21, 0.21),
        "TF-diff-att-8": (0.22, 0.23, 0.23, 0.25, 0.26),
    },
}
_ATTRIBUTES = [f"{o}_{a}" for o in ("target", "landmark") for a in ("shape", "color", "material")]

BENCHMARK = Benchmark(
    "CLEVR-Change",
    _PAIRS,
    ("bleu4", "cider", "type", *_ATTRIBUTES),
    (
        ("DUDA", ATTENTION, (None, None, 0.79, 0.95, 0.99, 0.88, 0.38, 0.24, 0.24)),
        ("TF-self-att-2", ATTENTION, (None, None, 0.41, 0.64, 0.63, 0.65, 0.29, 0.29, 0.21)),
        ("TF-self-att-8", ATTENTION, (None, None, 0.42, 0.65, 0.61, 0.63, 0.36, 0.31, 0.25)),
        ("TF-diff-att-2", ATTENTION, (None, None, 0.45, 0.70, 0.67, 0.68, 0.34, 0.28, 0.23)),
        ("TF-diff-att-8", ATTENTION, (None, None, 0.47, 0.74, 0.72, 0.72, 0.32, 0.31, 0.24)),
        ("DIRL + CCR, rerun by others", SECOND_HAND, (0.562, 1.260, *[None] * 7)),
        ("CLIP4IDC", SECOND_HAND, (0.569, 1.508, *[None] * 7)),
    ),
    "The TF models used the changed pairs only, and the paper's caption parser differs from "
    "the one used here. CLIP4IDC's CIDEr is 1.31 to 1.49 under other seeds.",
    by_type=tuple(
        Benchmark(
            score, _PAIRS, _TYPES, tuple((name, ATTENTION, row) for name, row in rows.items())
        )
        for score, rows in _BY_TYPE.items()
    ),
)
