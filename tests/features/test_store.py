import threading

import numpy as np
import pytest
from PIL import Image

from diffjax import devices
from diffjax.features import proposals, store
from diffjax.images import registration
from diffjax.records import Pair
from diffjax.settings import Settings

CORES = 12


@pytest.mark.parametrize(
    ("work", "owner", "name"),
    [("matched", registration, "match"), ("proposals", proposals.Proposer, "__call__")],
)
def test_matching_and_proposals_use_all_cores_and_are_made_once(
    tmp_path, monkeypatch, work, owner, name
):
    rng, files = np.random.default_rng(0), [tmp_path / f"{i}.png" for i in range(CORES + 1)]
    for file in files:
        Image.fromarray(rng.integers(0, 256, (32, 32, 3), np.uint8)).save(file)
    pairs = [Pair(str(i), files[i], files[i + 1], ("a change",)) for i in range(CORES)]
    settings = Settings(model="closeup", image_height=32, image_width=32)
    all_at_once, calls, original = threading.Barrier(CORES), [], getattr(owner, name)

    def watched(*arguments):
        calls.append(all_at_once.wait(60))
        return original(*arguments)

    monkeypatch.setattr(owner, name, watched)
    for module in (store, devices):
        monkeypatch.setattr(module, "cores", lambda: CORES)
    for _ in range(2):
        own = store.FeatureStore(settings.features, settings.proposer, True, tmp_path / "cache")
        assert len(getattr(own, work)(pairs)) == CORES
    assert len(calls) == CORES
