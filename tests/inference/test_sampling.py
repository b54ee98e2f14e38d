from dataclasses import replace
from pathlib import Path

import numpy as np

import diffjax
from diffjax.pipeline import Pipeline

RELEASE = Path(__file__).parents[1] / "releases" / "446cfa7"


def test_neither_rounding_nor_the_batch_redraws_a_pairs_samples():
    """This barely trained model gives other samples for almost any other seed."""
    model = diffjax.load(RELEASE / "export", decode="sample").model
    grids = np.load(RELEASE / "features.npy")
    rounded = grids.copy()
    rounded[:, :, 0, 0, 0] = np.nextafter(grids[:, :, 0, 0, 0], np.float16(9))
    image = RELEASE / "dense" / "examples" / "before.png"

    def texts(own):
        encoder = replace(model.encoder, features=lambda _: np.vstack(own))
        captions = Pipeline(replace(model, encoder=encoder))([(image, image)] * len(own))
        return [caption.text for caption in captions]

    together = texts(grids)
    assert len(set(together)) > 1
    assert texts(rounded) == together and texts(grids[-1:]) == together[-1:]
