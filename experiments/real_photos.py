"""python -m experiments.real_photos --data=FOLDER [--run=NAME] [--seeds=0,1,2] [FLAGS]

Real aerial photographs as a user's own pairs: a part of LEVIR-CC. FOLDER holds the tables
pairs.csv and all.csv that docs/results.md describes.
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

DATASET = "pairs"
CAPTIONS = dict(data="pairs.csv", outlines=False)  # The table has masks too.
DINOV2 = dict(CAPTIONS, model="dense", backbone="dinov2_small")
SHORT = dict(DINOV2, steps=900, eval_every=300)
GREEDY = dict(DINOV2, decode="greedy")
# The published sizes, in batches that a CPU can bear, until some epochs bring no gain.
PAPER = dict(CAPTIONS, preset="paper", backbone="resnet50", visits_per_epoch=1, patience=5)
RUNS: dict[str, Values] = {
    "pairs": CAPTIONS,
    "masks": dict(data="pairs.csv"),
    "all-pairs": dict(CAPTIONS, data="all.csv"),
    "vlm": dict(CAPTIONS, model="vlm"),
    "dense": dict(CAPTIONS, model="dense"),
    "dense-all-pairs": dict(CAPTIONS, data="all.csv", model="dense"),
    "greedy": dict(GREEDY),
    "focus": dict(SHORT, model="focus"),
    "diff": dict(SHORT, model="diff", heads=2),
    "dirl": dict(SHORT, model="dirl"),
    "mccformers": dict(SHORT, model="mccformers"),
    **{model: dict(SHORT, model=model) for model in ("mvam", "ddla", "sdcm", "fcc")},
    "mvam-raf": dict(SHORT, model="mvam", raf=True),
    "mvam-self-critical": dict(SHORT, model="mvam", self_critical_steps=500),
    "paper-dirl": dict(PAPER, model="dirl", batch_size=8),
    "paper-diff": dict(PAPER, model="diff", heads=2, decode="greedy", patience=15),
}
# Test scores, rounded from docs/results.md.
EXPECTED = {
    "pairs": dict(cider=1.2, changed_cider=0.38, detection=0.96),
    "masks": dict(pixel_iou=0.67, outlines_per_thing=0.96),
    "all-pairs": dict(cider=1.4, changed_cider=0.63, detection=0.96),
    "vlm": dict(cider=1.1, changed_cider=0.21, detection=0.94),
    "dense": dict(cider=1.2, changed_cider=0.38, detection=0.95),
    "dense-all-pairs": dict(cider=1.4, changed_cider=0.62, detection=0.96),
    "paper-dirl": dict(cider=1.1, changed_cider=0.23, detection=0.84),
    "paper-diff": dict(cider=1.0, changed_cider=0.03, detection=0.47),
    "greedy": dict(cider=1.1, changed_cider=0.27, detection=0.94),
    "focus": dict(cider=1.1, changed_cider=0.31, detection=0.91),
    "dirl": dict(cider=1.0, changed_cider=0.24, detection=0.88),
    "mccformers": dict(cider=1.0, changed_cider=0.21, detection=0.84),
    "diff": dict(cider=1.0, changed_cider=0.17, detection=0.74),
    "mvam": dict(cider=1.0, changed_cider=0.28, detection=0.86),
    "mvam-self-critical": dict(cider=1.0, changed_cider=0.3, detection=0.86),
    "mvam-raf": dict(cider=1.0, changed_cider=0.3, detection=0.86),
    "ddla": dict(cider=1.1, changed_cider=0.27, detection=0.91),
    "sdcm": dict(cider=1.0, changed_cider=0.2, detection=0.89),
    "fcc": dict(cider=1.1, changed_cider=0.25, detection=0.94),
}

if __name__ == "__main__":
    experiment(DATASET, __doc__, RUNS, EXPECTED, name="real_photos")
