"""diffjax train --data=TABLE --workdir=RUN [FLAGS]

Trains a model, scores it and writes a report. The same command resumes.

Examples:
  diffjax train --data=pairs.csv --workdir=runs/first
  diffjax train --data=pairs.csv --workdir=runs/dirl --model=dirl --backbone=dinov2_small
  diffjax train --dataset=levir_cc --data=FOLDER --workdir=runs/levir --preset=paper
  diffjax train --data=pairs.csv --workdir=runs/own --model=own_model:Config --gate_bias=2
"""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from diffjax.allocation import keep_freed_memory
from diffjax.cli.evaluate import format_results
from diffjax.cli.parser import Parser
from diffjax.cli.program import print_json
from diffjax.cli.settings_flags import add_choices, add_general, add_parts
from diffjax.errors import SettingsError
from diffjax.metrics.outcome import plain_words
from diffjax.options import Values
from diffjax.runs import RunFolder, names
from diffjax.runs.stored_settings import stored_settings
from diffjax.settings.parts import PARTS
from diffjax.settings.presets import resolve

ABOUT_DEFAULTS = """
Flags and defaults follow the --dataset, --preset, --model and --backbone given with --help. For
your own pairs, what you leave open is fitted to the data: model, backbone, image size and steps.
"""
THE_RUN = "The run"


def start_parser(usage: str) -> Parser:
    parser = Parser(usage + ABOUT_DEFAULTS)
    parser.add("workdir", "", "The run's folder.", THE_RUN)
    parser.add("json", False, "Print the results as JSON.", THE_RUN)
    parser.add_trust(THE_RUN)
    add_choices(parser)
    return parser


def finish_parser(parser: Parser, base: Values) -> None:
    """After `peek`. `base` holds the settings that the flags add to."""
    chosen, flags = base | parser.chosen_settings(), parser.values
    for part in PARTS.keys() & chosen.keys():
        PARTS[part].find(chosen[part])
    # A run that is resumed, or started from, brings the flags of its own model.
    for folder, parts in ((flags.workdir, PARTS), (chosen.get("init_from"), ("model", "backbone"))):
        if folder and (run := RunFolder(folder)).exists:
            stored = stored_settings(
                run, trust_code=flags.trust_code, needs_data="dataset" in parts
            )
            chosen = {part: getattr(stored, part) for part in parts} | chosen
            break
    add_parts(parser, chosen)
    add_general(parser)
    hosts = "Several hosts"
    parser.add("coordinator", "", "HOST:PORT of process 0, or auto on a cluster.", hosts)
    parser.add("processes", 1, "How many processes there are.", hosts)
    parser.add("process_id", 0, "This process's number, from 0.", hosts)


def start_jax(parser: Parser) -> None:
    from diffjax.cli.compilation import keep_compiled_programs
    from diffjax.cli.hosts import join_hosts

    keep_freed_memory()
    flags = parser.values
    if flags.coordinator:
        join_hosts(flags.coordinator, flags.processes, flags.process_id)
    elif flags.processes != 1 or flags.process_id:
        raise SettingsError("--processes and --process_id need --coordinator=HOST:PORT.")
    keep_compiled_programs(flags.cache_dir)


def train_and_print(parser: Parser, workdir: Path, chosen: Values) -> None:
    from diffjax.workflows.train import train

    results = train(workdir, trust_code=parser.values.trust_code, **chosen)
    if results and parser.values.json:
        print_json(results)
    elif results:
        print(_closing_words(RunFolder(workdir), results))


def main(arguments: Sequence[str]) -> None:
    parser = start_parser(__doc__)
    parser.peek(arguments)
    finish_parser(parser, {})
    parser.parse(
        arguments, required=["workdir"], defaults=lambda: resolve(parser.chosen_settings()).values()
    )
    start_jax(parser)
    train_and_print(parser, Path(parser.values.workdir), parser.chosen_settings())


def _closing_words(run: RunFolder, results: dict[str, Any]) -> str:
    lines = ["Some test pairs:"]
    for example in run.read_json(names.EXAMPLE_CAPTIONS, list):
        lines += [
            f"  model:      {example['caption']}",
            f"  reference:  {example['reference']}",
            "",
        ]
    tests = {k: v for k, v in results.items() if k != "run" and not k.startswith("val")}
    settings = run.config()["settings"]
    is_outside = any(settings[part] not in PARTS[part].built_in for part in ("model", "backbone"))
    images = [str(next(run.path.glob(f"{names.EXAMPLES}/{x}.*"))) for x in ("before", "after")]
    command = ["diffjax", "caption", f"--workdir={run.path}", *["--trust_code"] * is_outside]
    lines += [format_results(tests), "", *plain_words(tests.get("test", {}))]
    lines += [f"Report: {run.path / names.REPORT}"]
    return "\n".join(
        [*lines, f"Next, try: {shlex.join(command + images)} --attention=attention.png"]
    )
