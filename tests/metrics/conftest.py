import gzip
import json
import math
import shutil
from pathlib import Path

import pytest

from diffjax.metrics import meteor
from diffjax.records import Move, Pair


@pytest.fixture
def java():
    if shutil.which("java") is None:
        pytest.skip("needs Java")


@pytest.fixture
def fake_java(tmp_path, monkeypatch):
    """Makes a shell script, or nothing, the only `java` on PATH."""

    def install(script):
        if script is not None:
            (tmp_path / "java").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "java").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        # Keeps the real METEOR, which is slow to start, for the other tests.
        monkeypatch.setattr(meteor, "_shared_aligner", meteor.cache(meteor._Aligner))

    return install


@pytest.fixture
def make_pairs():
    def make(references, **fields):
        """Each keyword gives one value for each pair."""
        return [
            Pair(str(i), Path(), Path(), tuple(texts), **{k: v[i] for k, v in fields.items()})
            for i, texts in enumerate(references)
        ]

    return make


@pytest.fixture
def real_blocks(real_data):
    """Straight from the annotations, so that these tests do not rest on the data set reader."""

    def read(split, decoration):
        with gzip.open(real_data / "blocks" / f"{split}set.json.gz", "rt") as file:
            sequences = [s for s in map(json.loads, file) if s["decoration"] == decoration]
        pairs = []
        for sequence in sequences:
            for note in (note for note in sequence["notes"] if note["type"] == "A0"):
                before, after = (sequence["states"][note[key]] for key in ("start", "finish"))
                distances = list(map(math.dist, before, after))
                places = tuple((x, z) for x, _, z in after)
                move = Move(decoration, distances.index(max(distances)), places)
                name, texts = sequence["filename"], tuple(note["notes"])
                pairs.append(Pair(f"{name}:{note['start']}", Path(), Path(), texts, name, move))
        return pairs

    return read
