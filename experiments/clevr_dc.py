"""python -m experiments.clevr_dc --data=FOLDER [--preset=paper]

CLEVR-DC: CLEVR-Change under a camera that moves far. The paper preset is dirl.
Published BLEU-4 / CIDEr: DIRL+CCR 0.514 / 0.841.
Its images were not at hand: the presets have run only on generated images in its layout,
so no time or score is claimed.
"""

from diffjax.cli.train import experiment

if __name__ == "__main__":
    experiment("clevr_dc", __doc__)
