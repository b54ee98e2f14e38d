"""python -m experiments.levir_cc --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

LEVIR-CC: aerial images years apart, half of them unchanged. It is in neither paper, so dirl takes
CLEVR-DC's settings. experiments.real_photos has measured runs on a part of it.

These runs have not been made on the real images, so no score is expected. A run's report sets the
published scores beside its own.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

RUNS: dict[str, Values] = {
    "quick": {},
    "dirl": dict(preset="paper", model="dirl"),
}

if __name__ == "__main__":
    experiment("levir_cc", __doc__, RUNS)
