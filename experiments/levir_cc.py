"""python -m experiments.levir_cc --data=FOLDER [--preset=paper]

LEVIR-CC: satellite images years apart, half of them unchanged. It is in neither paper, so the
paper preset is dirl with CLEVR-DC's settings.
Its images were not at hand: the presets have run only on generated images in its layout,
so no time or score is claimed.
"""

from diffjax.cli.train import experiment

if __name__ == "__main__":
    experiment("levir_cc", __doc__)
