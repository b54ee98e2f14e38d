from pathlib import Path

import numpy as np

import diffjax
from diffjax.settings import Settings

RELEASE = Path(__file__).parents[1] / "releases" / "446cfa7"


def test_neither_rounding_nor_the_batch_redraws_a_pairs_samples():
    """This barely trained model gives other samples for almost any other seed."""
    assert Settings().shared_draws
    captioner = diffjax.load(RELEASE / "export", decode="sample", shared_draws=True)
    grids = np.load(RELEASE / "features.npy")
    rounded = grids.copy()
    rounded[:, :, 0, 0, 0] = np.nextafter(grids[:, :, 0, 0, 0], np.float16(9))
    image = RELEASE / "dense" / "examples" / "before.png"

    def texts(own):
        pairs = [(image, image)] * len(own)
        return [c.text for c in captioner.caption_many(pairs, features=lambda _: np.vstack(own))]

    together = texts(grids)
    assert len(set(together)) > 1
    assert texts(rounded) == together and texts(grids[-1:]) == together[-1:]
