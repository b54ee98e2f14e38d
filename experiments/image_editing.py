"""python -m experiments.image_editing --data=FOLDER [--preset=paper]

Image Editing Request: a photograph, its edit, and the request. The paper preset is dirl, with
CLEVR-DC's loss weights and early stopping, since its own were not published.
Its images were not at hand: the presets have run only on generated images in its layout,
so no time or score is claimed.
"""

from diffjax.cli.train import experiment

if __name__ == "__main__":
    experiment("image_editing", __doc__)
