"""python -m experiments.image_editing --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

Image Editing Request: a photograph, its edit, and the request. dirl takes CLEVR-DC's loss weights
and early stopping, since its own were not published.

These runs have not been made on the real images, so no score is expected.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

RUNS: dict[str, Values] = {
    "quick": {},
    "dirl": dict(preset="paper", model="dirl"),
}

if __name__ == "__main__":
    experiment("image_editing", __doc__, RUNS)
