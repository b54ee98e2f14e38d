"""python -m experiments.spot_the_diff --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

Spot-the-Diff: surveillance frames, and a sentence for each difference.

These runs have not been made on the real images, so no score is expected. A run's report sets the
published scores beside its own; add --spice for that column.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

PAPER = dict(preset="paper")
RUNS: dict[str, Values] = {
    "quick": {},
    "dirl": dict(PAPER, model="dirl"),
    # The difference attention paper's Table 2.
    **{model: dict(PAPER, model=model) for model in ("duda", "fcc", "sdcm", "ddla", "mvam")},
    "mvam-raf": dict(PAPER, model="mvam", raf=True),
    **{f"{m}-{h}": dict(PAPER, model=m, heads=h) for m in ("self", "diff") for h in (2, 8)},
}

if __name__ == "__main__":
    experiment("spot_the_diff", __doc__, RUNS)
