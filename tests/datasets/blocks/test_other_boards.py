import json
from pathlib import Path

import pytest

from diffjax.datasets.blocks.config import BlocksConfig
from diffjax.errors import DataError
from diffjax.images import load_image

DATA = Path(__file__).parent / "data"


def test_blank_boards_are_read_on_request_and_named_otherwise():
    with pytest.raises(DataError, match=r"only blank boards.*--decoration=blank"):
        BlocksConfig().load(DATA / "blank")
    config = BlocksConfig(decoration="blank")
    dataset = config.load(DATA / "blank")
    (pair,), _, _ = dataset.splits.values()
    assert [len(pairs) for pairs in dataset.splits.values()] == [1, 1, 1]
    assert load_image(pair.before).tobytes() != load_image(pair.after).tobytes()
    assert not config.extra_tests(dataset) and not config.metrics(pair, "move adidas")


@pytest.mark.parametrize("only", ["stacked", "turned"])
def test_stacks_and_turns_are_refused(tmp_path, only):
    for file in (DATA / "stacked").iterdir():
        sequence = json.loads(file.read_text())
        if only == "stacked":
            del sequence["rotations"]
        else:
            sequence["states"] = sequence["states"][:1] * 3
        (tmp_path / file.name).write_text(json.dumps(sequence))
    with pytest.raises(DataError, match="Stacks and turns are not supported"):
        BlocksConfig().load(tmp_path)
