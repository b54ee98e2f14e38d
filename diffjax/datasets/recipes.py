"""The parts that several data sets' recipes share."""

from diffjax.options import Values


def size(height: int, width: int) -> Values:
    return {"image_height": height, "image_width": width}


DIFF_FAMILY = ("diff", "self", "no_attention")
NARROW = {"width": 64, "feed_forward": 128, "attention_heads": 2}
# In minutes of training, more steps of a narrow model beat fewer of a wide one with dropout.
LEAN = {**NARROW, "dropout": 0.0, "learning_rate": 2e-3}
LEAN_MCCFORMERS = {**LEAN, "width": 48, "feed_forward": 96}
# Where DIRL's length and rate were not published, early stopping ends the run.
UNTIL_NO_GAIN = {"learning_rate": 1e-4, "steps": 1_000_000, "patience": 5}
DIRL_UNTIL_NO_GAIN = UNTIL_NO_GAIN | {"schedule": "steps"}
