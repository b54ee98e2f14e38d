"""python -m experiments.clevr_change --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

CLEVR-Change: five kinds of change under a slightly moving camera. diff keeps only the changed
pairs, as its paper does.

These runs have not been made on the real images, so no score is expected. A run's report sets the
published scores beside its own.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

RUNS: dict[str, Values] = {
    "quick": {},
    "diff-8": dict(preset="paper", model="diff", heads=8),
    "duda": dict(preset="paper", model="duda"),
    "dirl": dict(preset="paper", model="dirl"),
}

if __name__ == "__main__":
    experiment("clevr_change", __doc__, RUNS)
