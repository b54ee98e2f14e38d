import json
import re
import runpy
import shutil
import subprocess
import sys

import pytest

REMOVED_FLAGS = {
    "stable_splits",
    "captioned_only",
    "shared_draws",
}  # The changelog has their upgrade steps.


def offered_flags(command, monkeypatch, capsys):
    module, *arguments = command.split()
    monkeypatch.setattr(sys, "argv", [module, *arguments, "--helpfull"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module(module, run_name="__main__")
    offered = re.findall(r"^  --(?:\[no\])?(\w+)", capsys.readouterr().out, re.MULTILINE)
    return set(offered)


def losses_after_resuming(pinned, table, tmp_path, monkeypatch):
    """Of a copy of a run that stopped at step 150, under its own stored command."""
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "1")  # Dropout's masks depend on the devices.
    run = shutil.copytree(pinned, tmp_path / pinned.name)
    flags = json.loads((run / "config.json").read_text())["command"].split()[1:]
    moved = [f"--workdir={run}", f"--data={table}", "--max_steps=165"]
    subprocess.run([sys.executable, *flags, *moved], check=True)
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [line["loss"] for line in lines if line["step"] > 150]
