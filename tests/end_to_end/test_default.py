"""What the README's first command trains: no flag names a model, a backbone or a decoding."""

import numpy as np

import diffjax
from tests import yards


def test_the_default_learns_photographs(tmp_path):
    table = yards.write_yards(tmp_path / "yards", 80)
    smaller = {"image_height": 56, "image_width": 70, "steps": 150, "max_length": 8}
    results = diffjax.train(tmp_path / "run", data=table, meteor=False, devices=1, **smaller)
    captioner = diffjax.load(tmp_path / "run")
    assert (captioner.settings.model, captioner.settings.backbone) == ("dense", "dinov2_resnet")
    assert results["test"]["decoding"] == "consensus" and captioner.settings.samples == 256
    unseen = [yards.draw(number) for number in range(300, 316)]
    captions = [caption.text for caption in captioner.caption_many(pair[:2] for pair in unseen)]
    assert np.mean([text == pair[2] for text, pair in zip(captions, unseen, strict=True)]) >= 0.85
    assert [captioner.caption(*pair[:2]).text for pair in unseen[:4]] == captions[:4]
