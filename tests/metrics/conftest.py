import pytest

from diffjax.metrics import meteor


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
