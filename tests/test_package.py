"""What an installation gives: its version and its types."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import diffjax

ROOT = Path(__file__).parents[1]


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
