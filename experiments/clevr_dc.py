"""python -m experiments.clevr_dc --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

CLEVR-DC: CLEVR-Change under a camera that moves far.

These runs have not been made on the real images, so no score is expected. A run's report sets the
published scores beside its own.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

RUNS: dict[str, Values] = {
    "quick": {},
    "dirl": dict(preset="paper", model="dirl"),
    "no-ccr": dict(preset="paper", model="dirl", ccr_weight=0),
    "transformer": dict(preset="paper", model="dirl", ccr_weight=0, dirl_weight=0),
}

if __name__ == "__main__":
    experiment("clevr_dc", __doc__, RUNS)
