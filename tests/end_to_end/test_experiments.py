import importlib
import json
import re
from pathlib import Path

import pytest

from diffjax.settings.presets import resolve

ROOT = Path(__file__).parents[2]
FILES = [p.stem for p in sorted((ROOT / "experiments").glob("*.py")) if "RUNS" in p.read_text()]


@pytest.mark.parametrize("name", FILES)
def test_every_named_run_is_listed_and_all_its_flags_are_read(name, in_process):
    experiment = importlib.import_module(f"experiments.{name}")
    listed = in_process.output("--list_runs", module=f"experiments.{name}")
    assert re.findall(r"^\S+", listed, re.MULTILINE) == list(experiment.RUNS)
    dataset = getattr(experiment, "DATASET", name)
    for flags in experiment.RUNS.values():
        assert flags.keys() <= resolve({"dataset": dataset} | flags).values().keys()


def test_every_row_of_the_results_is_a_named_run_with_those_expected_scores():
    page = (ROOT / "docs" / "results.md").read_text("utf-8")
    tables = re.findall(r"<!-- table: (.*?) -->\n(.*?)<!-- end -->", page, re.DOTALL)
    seen = set()
    for keys, body in tables:
        for line in body.splitlines()[2:]:
            _, run, *cells = (cell.strip() for cell in line.split("|")[1:-1])
            if run:
                experiment, name = run.split("/")
                scores = dict(zip(keys.split(), cells, strict=True))
                expected = importlib.import_module(f"experiments.{experiment}").EXPECTED[name]
                for key in expected.keys() & scores.keys():
                    assert float(scores[key].split()[0]) == pytest.approx(expected[key], abs=0.051)
                seen.add(run)
    modules = {name: importlib.import_module(f"experiments.{name}") for name in FILES}
    assert seen == {f"{n}/{run}" for n, m in modules.items() for run in getattr(m, "EXPECTED", ())}


def test_seeds_of_a_named_run_are_trained_and_reported_as_one_row(in_process, tmp_path):
    (tmp_path / "tiny.flags").write_text("\n".join([*in_process.tiny_flags, "--world_size=12"]))
    flags = (f"--flagfile={tmp_path / 'tiny.flags'}", f"--workdir={tmp_path}", "--max_steps=2")
    in_process.output("--run=extreme-no-match", "--seeds=3,4", *flags, module="experiments.shapes")
    runs = sorted(path.parent for path in tmp_path.glob("extreme-no-match*/config.json"))
    settings = [json.loads((run / "config.json").read_text())["settings"] for run in runs]
    assert [(s["seed"], s["match"], s["width"]) for s in settings] == [
        (3, False, 16),
        (4, False, 16),
    ]
    latex = Path(in_process.output("report", *runs, "--scale=100").splitlines()[-1]).read_text()
    assert re.search(r"& focus & off & 2 & \d+\.\d \$\\pm\$ \d+\.\d &", latex)
