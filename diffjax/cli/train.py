"""`diffjax train`, and the experiments, which are that command for one data set."""

import functools
import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from diffjax.cli.evaluate import format_results
from diffjax.cli.program import Parser, print_json, run
from diffjax.errors import SettingsError
from diffjax.settings import FIELDS
from diffjax.workflows.presets import resolve

USAGE = """
    diffjax train --data=pairs.csv --workdir=RUN [--dataset=NAME] [FLAGS]

    Trains a model, scores it and writes a report. The same command resumes.
"""
_ABOUT_DEFAULTS = """
Defaults follow the --dataset, --preset and --model given with --help. For your own pairs, the
image size, batch size and number of steps are fitted to the data unless you set them.
"""


def main(arguments: Sequence[str], usage: str = USAGE, dataset: str | None = None) -> None:
    parser = Parser(textwrap.dedent(usage) + _ABOUT_DEFAULTS)
    default_workdir = " Empty: a folder in runs/, named after the settings." if dataset else ""
    parser.add("workdir", "", "The run's folder." + default_workdir)
    parser.add("json", False, "Print the results as JSON.")
    parser.add_settings(FIELDS)
    parser.add("coordinator", "", "Several hosts: HOST:PORT of process 0, or auto on a cluster.")
    parser.add("processes", 1, "Several hosts: how many processes there are.")
    parser.add("process_id", 0, "Several hosts: this process's number, from 0.")

    def chosen() -> dict[str, Any]:
        return ({"dataset": dataset} if dataset else {}) | parser.chosen_settings()

    required = () if dataset else ("workdir",)
    parser.parse(arguments, required=required, defaults=lambda: resolve(chosen()))
    flags = parser.values
    resolve(chosen())  # a wrong value is refused before JAX starts
    workdir = Path(flags.workdir or _default_workdir(chosen()))

    from diffjax.training.parallel import join_hosts
    from diffjax.workflows.training import train

    if flags.coordinator:
        join_hosts(flags.coordinator, flags.processes, flags.process_id)
    elif flags.processes != 1 or flags.process_id:
        raise SettingsError("--processes and --process_id need --coordinator=HOST:PORT.")
    results = train(workdir, **chosen())
    if results and flags.json:
        print_json(results)
    elif results:
        print(_closing_words(workdir, results))


def _default_workdir(chosen: dict[str, Any]) -> str:
    settings = resolve(chosen)
    is_world = settings.dataset == "blocks" and not settings.data
    parts = [settings.dataset, *["world"] * is_world, settings.model]
    parts += [
        f"{name}={value}"
        for name, value in chosen.items()
        if name not in ("dataset", "model") and not FIELDS[name].metadata["free"]
    ]
    return f"runs/{'-'.join(parts)}"


def _closing_words(workdir: Path, results: dict[str, Any]) -> str:
    from diffjax.workflows.run_folder import RunFolder

    examples = RunFolder(workdir).read_json("examples/captions.json")
    lines = ["Some test pairs:"]
    for example in examples:
        lines += [
            f"  model:      {example['caption']}",
            f"  reference:  {example['reference']}",
            "",
        ]
    tests = {name: summary for name, summary in results.items() if name.startswith("test")}
    images = [str(workdir / "examples" / name) for name in ("before.png", "after.png")]
    command = shlex.join(["diffjax", "caption", f"--workdir={workdir}", *images])
    lines += [format_results(tests), "", f"Report: {workdir / 'report.html'}"]
    return "\n".join([*lines, f"Next, try: {command} --attention=attention.png"])


def experiment(dataset: str, usage: str | None) -> NoReturn:
    """Runs `diffjax train --dataset=DATASET` under the experiment file's own description."""
    run(functools.partial(main, usage=usage or USAGE, dataset=dataset))
