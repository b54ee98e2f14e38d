"""What an installation gives: its version, its types, and a quick start."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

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


def test_changes_between_screenshots_need_no_jax(tmp_path):
    page = Image.new("RGB", (300, 200), "white")
    page.save(before := tmp_path / "before.png")
    page.paste("red", (100, 50, 140, 90))
    page.save(after := tmp_path / "after.png")
    command = [sys.executable, "-X", "importtime", "-m", "diffjax", "changes", before, after]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert json.loads(done.stdout)["changed"] is True
    assert "diffjax.pipeline" in imported and "jax" not in imported
