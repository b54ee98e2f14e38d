"""The command line of `python -m experiments.benchmark`."""

import logging
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from diffjax.cli.parser import Parser
from diffjax.cli.program import print_result
from diffjax.errors import SettingsError
from diffjax.settings import Settings
from diffjax.workflows.diagnostics.apart import call_apart

logger = logging.getLogger(__name__)

_OF_COMMANDS = {"screenshots": "benchmark_pages", "maps": "benchmark_maps"}
CASES = (
    *("diff8", "diff8_epoch", "diff2", "diff8_beam", "dirl", "dirl_greedy", "host_step"),
    *("resnet101", "dinov2_small", "siglip_base", "vlm", "vlm_greedy", "vlm_tower"),
    *_OF_COMMANDS,
)


def measure(cases: Iterable[str], options: dict[str, Any]) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for case in ("matmul", *cases):
        logger.info("Measuring: %s", case)
        if case in _OF_COMMANDS:
            with tempfile.TemporaryDirectory() as folder:
                figures |= call_apart(_OF_COMMANDS[case], case, Path(folder), options["repeats"])
            continue
        figures |= call_apart("benchmark", "measure", case, options)
        if case != "matmul" and f"{case}_gflops" in figures:
            share = figures[f"{case}_gflops"] / figures["matmul_gflops"]
            figures[f"{case}_share_of_matmul"] = share
    return figures


def _measure_run(flags: dict[str, Any]) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        for case in ("first_run", "second_seed", "warm_caption"):
            logger.info("Measuring: %s", case)
            figures |= call_apart("benchmark_run", case, flags, Path(folder))
    return figures


def format_figures(figures: dict[str, Any]) -> str:
    return "\n".join(
        f"{name:<30}{value:.4g}" if isinstance(value, float) else f"{name:<30}{value}"
        for name, value in figures.items()
    )


def main(arguments: Sequence[str], usage: str) -> None:
    parser = Parser(usage)
    parser.add("json", False, "Print the figures as JSON.")
    parser.add("only", ",".join((*CASES, "run")), "The cases to run.")
    parser.add("data", "", "A table of pairs for the case `run`, which is left out without one.")
    parser.add("repeats", 3, "Timed calls of each case; their median counts.")
    parser.add("preset", "paper", "The models' sizes: paper or quick.")
    parser.add_settings(["precision", "parallel"])
    parser.parse(arguments)
    flags, cases = parser.values, parser.values.only.split(",")
    options = parser.chosen_settings() | {"preset": flags.preset}
    Settings(**options)  # refuses bad values
    if not set(cases) <= {*CASES, "run"} or flags.repeats < 1:
        raise SettingsError(
            f"--only takes any of {flags['only'].default}, and --repeats 1 or more."
        )
    if "run" in cases and flags["only"].present and not flags.data:
        raise SettingsError("--only=run needs --data=TABLE.")
    options["repeats"] = flags.repeats

    figures = {"precision": flags.precision, "preset": flags.preset}
    figures |= call_apart("benchmark", "measure", "device", options)
    figures |= measure((case for case in cases if case != "run"), options)
    if "run" in cases and flags.data:
        figures |= _measure_run(parser.chosen_settings() | {"data": flags.data})
    print_result(figures, flags.json, format_figures)
