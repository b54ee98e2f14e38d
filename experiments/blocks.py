"""python -m experiments.blocks [--data=FOLDER] [--run=NAME] [--seeds=0,1,2] [FLAGS]

BLOCKS: one block moves, and the caption is the instruction. Without --data, a generated world.
The expected scores are for --data with the real instructions and logos, and no images: diffjax
then draws the boards.

Examples:
  python -m experiments.blocks
  python -m experiments.blocks --list_runs
  python -m experiments.blocks --data=FOLDER --run=focus --seeds=0,1,2
  python -m experiments.blocks --data=FOLDER --preset=paper
"""

from diffjax.cli.experiment import experiment
from diffjax.options import Values

RUNS: dict[str, Values] = {
    "focus": {},
    "focus-plain": dict(augment=0, steps=1200),
    "focus-no-attention": dict(difference_attention=False),
    "focus-digit": dict(decoration="digit", augment=0, steps=1200),
    "self-2": dict(model="self", heads=2),
    "self-8": dict(model="self", heads=8),
    "diff-2": dict(model="diff", heads=2),
    "diff-8": dict(model="diff", heads=8),
    "dirl": dict(model="dirl"),
    "dirl-random-start": dict(model="dirl", difference_start=False),
    "mccformers": dict(model="mccformers"),
    "duda": dict(model="duda"),
    "lstm_attention": dict(model="lstm_attention"),
    "no_attention": dict(model="no_attention", heads=2, steps=1500),
    "nearest": dict(model="nearest"),
    # The paper's Table 1 at its own size, for the original images and a GPU.
    **{f"paper-{model}": dict(preset="paper", model=model) for model in ("lstm_attention", "duda")},
    **{
        f"paper-{model}-{heads}": dict(preset="paper", model=model, heads=heads)
        for model in ("self", "diff")
        for heads in (2, 8)
    },
}
# Test scores, rounded from docs/results.md.
EXPECTED = {
    "focus": dict(cider=2.0, target=0.99),
    "focus-plain": dict(cider=1.8, target=0.94),
    "focus-no-attention": dict(cider=2.1, target=0.99),
    "focus-digit": dict(cider=0.9, target=0.72),
    "self-2": dict(cider=0.3, target=0.11),
    "self-8": dict(cider=0.2, target=0.11),
    "diff-2": dict(cider=0.9, target=0.61),
    "diff-8": dict(cider=1.0, target=0.66),
    "dirl": dict(cider=1.2, target=0.71),
    "dirl-random-start": dict(cider=0.3, target=0.06),
    "mccformers": dict(cider=1.2, target=0.74),
    "duda": dict(cider=0.6, target=0.40),
    "lstm_attention": dict(cider=0.2, target=0.07),
    "no_attention": dict(cider=0.3, target=0.07),
    "nearest": dict(cider=0.4, target=0.37),
}

if __name__ == "__main__":
    experiment("blocks", __doc__, RUNS, EXPECTED)
