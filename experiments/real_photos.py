"""python -m experiments.real_photos --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

Real aerial photographs as a user's own pairs: a part of LEVIR-CC. FOLDER holds the tables
pairs.csv, extra.csv and all.csv that docs/results.md describes.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

DATASET = "pairs"
SHORT = dict(steps=900, eval_every=300)
RUNS: dict[str, Values] = {
    "pairs": dict(data="pairs.csv"),
    "all-pairs": dict(data="all.csv"),
    "focus": dict(data="pairs.csv", model="focus", **SHORT),
    "diff": dict(data="pairs.csv", model="diff", heads=2, **SHORT),
    "dirl": dict(data="pairs.csv", model="dirl", **SHORT),
    "mccformers": dict(data="pairs.csv", model="mccformers", **SHORT),
    "greedy": dict(data="pairs.csv", decode="greedy"),
    "resnet18": dict(data="pairs.csv", backbone="resnet18", image_height=308, image_width=308),
    "difference-attention": dict(data="pairs.csv", difference_attention=True),
    "self-critical": dict(data="pairs.csv", self_critical_steps=300),
    "extra": dict(data="extra.csv"),
    "from-extra": dict(data="pairs.csv", init_from="extra"),
}

if __name__ == "__main__":
    experiment(DATASET, __doc__, RUNS, name="real_photos")
