"""python -m experiments.spot_the_diff --data=FOLDER [--preset=paper]

Spot-the-Diff: surveillance frames, and a sentence for each difference. The paper preset is
diff with H = 2. Published BLEU-4 / CIDEr: DIRL+CCR 0.103 / 0.409.
Its images were not at hand: the presets have run only on generated images in its layout,
so no time or score is claimed.
"""

from diffjax.cli.train import experiment

if __name__ == "__main__":
    experiment("spot_the_diff", __doc__)
