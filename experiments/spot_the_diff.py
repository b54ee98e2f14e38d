"""python -m experiments.spot_the_diff --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

Spot-the-Diff: surveillance frames, and a sentence for each difference.

These runs have not been made on the real images, so no score is expected. A run's report sets the
published scores beside its own.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

RUNS: dict[str, Values] = {
    "quick": {},
    "diff-2": dict(preset="paper", model="diff", heads=2),
    "duda": dict(preset="paper", model="duda"),
    "dirl": dict(preset="paper", model="dirl"),
}

if __name__ == "__main__":
    experiment("spot_the_diff", __doc__, RUNS)
