import os
import re
import subprocess
import sys
from pathlib import Path

from diffjax.cli.main import _COMMANDS
from diffjax.options import options_of
from diffjax.settings.general import General
from diffjax.settings.parts import PARTS, built_in_options

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "flags.md"


def test_the_page_is_what_the_code_gives(tmp_path):
    fresh = tmp_path / "flags.md"
    command = [sys.executable, ROOT / "docs" / "generate_flags.py", fresh]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert PAGE.read_text("utf-8") == fresh.read_text("utf-8"), (
        "docs/flags.md is out of date. Rewrite it with: python docs/generate_flags.py"
    )


def test_every_setting_has_a_row():
    page = PAGE.read_text("utf-8").replace("--[no]", "--")
    names = [*options_of(General), *built_in_options()]
    assert [name for name in names if f"\n| `--{name}` |" not in page] == []


def test_every_command_model_data_set_and_backbone_is_named():
    page = PAGE.read_text("utf-8")
    assert [name for name in _COMMANDS if f"\n## diffjax {name}\n" not in page] == []
    names = [name for part in PARTS.values() for name in part.built_in_classes()]
    assert [name for name in names if not re.search(f"`{name}(NAME)?`", page)] == []


def test_the_other_pages_name_only_flags_that_exist():
    def flags_of(text):
        return set(re.findall(r"(?<![\w-])--([a-z][\w-]*)", text))

    page = PAGE.read_text("utf-8")
    known = flags_of(page.replace("--[no]", "--")) | flags_of(page.replace("--[no]", "--no"))
    known |= {"gate_bias", "hidden"}  # of the examples' own configs
    known |= {"ntasks-per-node", "xla_gpu_deterministic_ops"}  # Slurm's and XLA's
    known |= {"no-project", "with-editable", "numprocesses", "dist"}  # uv's and pytest's
    pages = [ROOT / "README.md", *PAGE.parent.glob("*.md")]
    unknown = {path.name: flags_of(path.read_text("utf-8")) - known for path in pages}
    assert {name: flags for name, flags in unknown.items() if flags} == {}
