"""python -m experiments.circuit_boards --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

Small defects on scanned circuit boards as a user's own pairs, with captions from templates. FOLDER
holds the tables pairs.csv and few.csv that docs/results.md describes.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

DATASET = "pairs"
ALL = dict(data="pairs.csv", facts="kind,place")
FEW = dict(ALL, data="few.csv")
SHORT = dict(ALL, steps=1500, eval_every=750)
RUNS: dict[str, Values] = {
    "default": ALL,
    "few": FEW,
    "few-focus": dict(FEW, model="focus"),
    "diff": dict(SHORT, model="diff", heads=2),
    "dirl": dict(SHORT, model="dirl"),
    "dirl-no-ccr": dict(SHORT, model="dirl", ccr_weight=0),
    "transformer": dict(SHORT, model="dirl", ccr_weight=0, dirl_weight=0),
}
# Test scores, rounded from docs/results.md.
EXPECTED = {
    "default": dict(facts=0.96, confidence_auc=0.92),
    "few": dict(facts=0.88, confidence_auc=0.84),
    "few-focus": dict(facts=0.07),
    "diff": dict(facts=0.27),
    "dirl": dict(facts=0.16),
    "dirl-no-ccr": dict(facts=0.18),
    "transformer": dict(facts=0.14),
}

if __name__ == "__main__":
    experiment(DATASET, __doc__, RUNS, EXPECTED, name="circuit_boards")
