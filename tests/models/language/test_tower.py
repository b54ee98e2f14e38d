import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from diffjax.models.language import tower
from diffjax.models.language.architecture import architecture_of


def test_threads_share_one_load_and_no_device_gets_more_than_a_picture(
    language_model, tmp_path, monkeypatch
):
    source = str(shutil.copytree(language_model, tmp_path / "model"))
    architecture, loads, batches = architecture_of(source), [], []
    load, look = tower.tower_weights, tower.picture_tokens

    def slow_load(source):
        loads.append(source)
        time.sleep(0.2)  # for the other threads to arrive
        return load(source)

    monkeypatch.setattr(tower, "tower_weights", slow_load)
    monkeypatch.setattr(tower, "picture_tokens", lambda *x: batches.append(len(x[2])) or look(*x))
    side = architecture.tower.patch * architecture.block
    pictures = [np.zeros((side, side, 3), np.uint8)] * 3
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(tower.look_at, [source] * 4, [pictures] * 4))
    assert [len(tokens) for tokens in seen] == [3] * 4
    assert loads == [source] and batches == [1] * 12
