"""python -m experiments.circuit_boards --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

Small defects on scanned circuit boards as a user's own pairs, with captions from templates. FOLDER
holds the tables pairs.csv and few.csv that docs/results.md describes.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

DATASET = "pairs"
ALL = dict(data="pairs.csv", facts="kind,place")
FEW = dict(ALL, data="few.csv")
RUNS: dict[str, Values] = {
    "default": ALL,
    "few": FEW,
    "few-no-attention": dict(FEW, difference_attention=False),
    "few-focus": dict(FEW, model="focus"),
    "diff": dict(ALL, model="diff", heads=2),
    "dirl": dict(ALL, model="dirl"),
}
# Test scores, rounded from docs/results.md.
EXPECTED: dict[str, dict[str, float]] = {}

if __name__ == "__main__":
    experiment(DATASET, __doc__, RUNS, EXPECTED, name="circuit_boards")
