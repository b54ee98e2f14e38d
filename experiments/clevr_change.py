"""python -m experiments.clevr_change --data=FOLDER [--preset=paper] [--changed_only]

CLEVR-Change: five kinds of change under a slightly moving camera. The paper preset is dirl;
with --model=diff it keeps only the changed pairs, as that paper does.
Published BLEU-4 / CIDEr: DIRL+CCR, rerun by others, 0.562 / 1.260.
Its images were not at hand: the presets have run only on generated images in its layout,
so no time or score is claimed.
"""

from diffjax.cli.train import experiment

if __name__ == "__main__":
    experiment("clevr_change", __doc__)
