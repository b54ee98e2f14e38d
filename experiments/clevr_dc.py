"""python -m experiments.clevr_dc --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

CLEVR-DC: CLEVR-Change under a camera that moves far.

These runs have not been made on the real images, so no score is expected. A run's report sets the
published scores beside its own; add --spice for that column.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

DIRL = dict(preset="paper", model="dirl")
TRANSFORMER = dict(DIRL, ccr_weight=0, dirl_weight=0)
RUNS: dict[str, Values] = {
    "quick": {},
    # The supplement's Table 4.
    "dirl": dict(DIRL),
    "no-mlp": dict(DIRL, mlp=False),
    # Table 5.
    "no-ccr": dict(DIRL, ccr_weight=0),
    "transformer": dict(TRANSFORMER),
    "pca": dict(TRANSFORMER, normalise="pca"),
    "zca": dict(TRANSFORMER, normalise="zca"),
    # Table 3, whose row for 0.003 is no-ccr.
    **{f"alpha-{n / 1000}": dict(DIRL, ccr_weight=0, alpha=n / 1000) for n in (1, 2, 4, 5, 6)},
}

if __name__ == "__main__":
    experiment("clevr_dc", __doc__, RUNS)
