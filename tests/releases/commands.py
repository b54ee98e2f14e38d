import json
import re
import runpy
import shutil
import sys

import pytest

# The changelog has their upgrade steps.
REMOVED_FLAGS = {"stable_splits", "captioned_only", "shared_draws"}


def run_module(module, arguments, monkeypatch):
    """As `python -m` does, but in this process."""
    monkeypatch.setattr(sys, "argv", [module, *arguments])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module(module, run_name="__main__")


def offered_flags(command, monkeypatch, capsys):
    module, *arguments = command.split()
    run_module(module, [*arguments, "--helpfull"], monkeypatch)
    offered = re.findall(r"^  --(?:\[no\])?(\w+)", capsys.readouterr().out, re.MULTILINE)
    return set(offered)


def losses_after_resuming(pinned, table, tmp_path, monkeypatch):
    """Of a copy of a run that stopped at step 150, under its own stored command."""
    run = shutil.copytree(pinned, tmp_path / pinned.name)
    _, _, module, *flags = json.loads((run / "config.json").read_text())["command"].split()
    moved = [f"--workdir={run}", f"--data={table}", "--max_steps=165"]
    run_module(module, [*flags, *moved], monkeypatch)
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [line["loss"] for line in lines if line["step"] > 150]
