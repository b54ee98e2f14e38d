"""python -m experiments.shapes [--run=NAME] [--seeds=0,1,2] [FLAGS]

A generated stand-in for CLEVR-Change (mild distractors) and CLEVR-DC (extreme). No download.

Examples:
  python -m experiments.shapes --run=extreme-dirl,extreme-transformer
  python -m experiments.shapes --distractors=extreme --model=duda
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

# DIRL without either of its losses.
TRANSFORMER = dict(distractors="extreme", model="dirl", ccr_weight=0, dirl_weight=0)
RUNS: dict[str, Values] = {
    "mild-focus": {},
    "mild-dirl": dict(model="dirl"),
    "mild-mccformers": dict(model="mccformers"),
    "mild-duda": dict(model="duda"),
    "mild-diff": dict(model="diff"),
    "extreme-focus": dict(distractors="extreme"),
    "extreme-no-match": dict(distractors="extreme", match=False),
    "extreme-dirl": dict(distractors="extreme", model="dirl"),
    "extreme-mccformers": dict(distractors="extreme", model="mccformers"),
    "extreme-duda": dict(distractors="extreme", model="duda"),
    "extreme-diff": dict(distractors="extreme", model="diff"),
    **{
        f"extreme-{m}": dict(distractors="extreme", model=m)
        for m in ("mvam", "ddla", "sdcm", "fcc")
    },
    "extreme-mvam-raf": dict(distractors="extreme", model="mvam", raf=True),
    "extreme-mvam-self-critical": dict(
        distractors="extreme", model="mvam", self_critical_steps=500
    ),
    "extreme-no-mlp": dict(distractors="extreme", model="dirl", mlp=False),
    "extreme-no-ccr": dict(distractors="extreme", model="dirl", ccr_weight=0),
    "extreme-transformer": dict(TRANSFORMER),
    "extreme-pca": dict(TRANSFORMER, normalise="pca"),
    "extreme-zca": dict(TRANSFORMER, normalise="zca"),
}
# Test scores, rounded from docs/results.md.
EXPECTED = {
    "mild-focus": dict(cider=2.0, type=1.0),
    "mild-dirl": dict(cider=2.0, type=1.0),
    "mild-mccformers": dict(cider=2.0, type=1.0),
    "mild-duda": dict(cider=1.9, type=0.99),
    "mild-diff": dict(cider=1.7, type=0.97),
    "extreme-focus": dict(cider=1.9, type=0.94),
    "extreme-no-match": dict(cider=1.5, type=0.76),
    "extreme-dirl": dict(cider=1.7, type=0.88),
    "extreme-mccformers": dict(cider=1.9, type=0.94),
    "extreme-duda": dict(cider=1.4, type=0.75),
    "extreme-diff": dict(cider=0.9, type=0.58),
    "extreme-mvam": dict(cider=1.8, type=0.92),
    "extreme-ddla": dict(cider=0.9, type=0.49),
    "extreme-sdcm": dict(cider=1.2, type=0.48),
    "extreme-fcc": dict(cider=1.1, type=0.44),
    "extreme-mvam-raf": dict(cider=1.8, type=0.92),
    "extreme-mvam-self-critical": dict(cider=1.8, type=0.92),
    "extreme-no-mlp": dict(cider=1.5, type=0.83),
    "extreme-no-ccr": dict(cider=1.7, type=0.88),
    "extreme-transformer": dict(cider=1.7, type=0.91),
    "extreme-pca": dict(cider=1.5, type=0.82),
    "extreme-zca": dict(cider=1.5, type=0.84),
}

if __name__ == "__main__":
    experiment("shapes", __doc__, RUNS, EXPECTED)
