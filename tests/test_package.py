"""What an installation gives: its version, its types, and word of versions that clash."""

import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import diffjax
from diffjax.cli.program import run
from diffjax.versions import require_compatible

ROOT = Path(__file__).parents[1]


def installed(monkeypatch, **versions):
    def version(name):
        if name.replace("-", "_") not in versions:
            raise metadata.PackageNotFoundError(name)
        return versions[name.replace("-", "_")]

    monkeypatch.setattr(metadata, "version", version)


@pytest.mark.parametrize(
    ("versions", "remedy"),
    [
        ({"jax": "0.12.2", "flax": "0.12.12"}, "jax<0.12.2"),
        ({"jax": "0.13.0.dev20261201", "flax": "0.12.8"}, "jax<0.12.2"),
        ({"jax": "0.10.2", "optax": "0.2.7"}, "optax>=0.2.8"),
        ({"protobuf": "7.37.1", "tensorflow_datasets": "4.9.9"}, "tensorflow-datasets>=4.9.10"),
        ({"jax": "0.12.1", "flax": "0.12.12", "optax": "0.2.9"}, None),
        ({"jax": "0.12.2", "flax": "0.13.0"}, None),
        ({"protobuf": "6.33.0", "tensorflow_datasets": "4.9.9"}, None),
        ({"protobuf": "7.37.1", "tensorflow_datasets": "4.9.10"}, None),
    ],
)
def test_a_clash_names_both_versions_and_the_fix(monkeypatch, versions, remedy):
    installed(monkeypatch, **versions)
    try:
        message = require_compatible(next(iter(versions)))
    except diffjax.DiffjaxError as error:
        message = str(error)
    assert all(text in message for text in (*versions.values(), remedy)) if remedy else not message


def test_a_failed_import_becomes_that_message(monkeypatch, capsys):
    installed(monkeypatch, jax="0.12.2", flax="0.12.12")
    monkeypatch.setitem(sys.modules, "diffjax.layers.difference_attention", None)
    with pytest.raises(diffjax.DiffjaxError, match=r"flax 0\.12\.12 does not work with jax"):
        diffjax.DifferenceAttention  # noqa: B018
    with pytest.raises(SystemExit, match="1"):
        run(lambda _: __import__("diffjax.layers.difference_attention"))
    assert capsys.readouterr().err.startswith("error: flax 0.12.12 does not work with jax 0.12.2.")


def test_the_version_is_that_of_the_changelog_and_the_citation():
    command = [sys.executable, "-m", "diffjax", "--version"]
    version = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    assert re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == version
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()


@pytest.mark.slow
def test_every_public_name_has_a_real_type(tmp_path):
    lines = [f"reveal_type(diffjax.{name})" for name in diffjax.__all__]
    program = tmp_path / "program.py"
    program.write_text("\n".join(["import diffjax", *lines, "diffjax.no_such_name"]))
    command = [sys.executable, "-m", "mypy", "--no-pretty", program]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    types = re.findall(r'Revealed type is "(.*)"', found)
    assert len(types) == len(lines) and "Any" not in types, found
    assert found.count("error:") == 1 and "no_such_name" in found
