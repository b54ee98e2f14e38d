"""python -m experiments.clevr_change --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

CLEVR-Change: five kinds of change under a slightly moving camera. diff keeps only the changed
pairs, as its paper does.

These runs have not been made on the real images, so no score is expected. A run's report sets the
published scores beside its own; add --spice for that column.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

PAPER = dict(preset="paper")
RUNS: dict[str, Values] = {
    "quick": {},
    "dirl": dict(PAPER, model="dirl"),
    # The difference attention paper's Tables 3, 4 and 6.
    "duda": dict(PAPER, model="duda"),
    "mvam-raf": dict(PAPER, model="mvam", raf=True),
    "mvam-raf-changed-only": dict(PAPER, model="mvam", raf=True, changed_only=True),
    **{f"{m}-{h}": dict(PAPER, model=m, heads=h) for m in ("self", "diff") for h in (2, 8)},
}

if __name__ == "__main__":
    experiment("clevr_change", __doc__, RUNS)
