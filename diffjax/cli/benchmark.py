"""The command line of `python -m experiments.benchmark`."""

import logging
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from diffjax.cli.parser import Parser
from diffjax.cli.program import print_json
from diffjax.errors import SettingsError
from diffjax.settings import Settings

logger = logging.getLogger(__name__)

CASES = ("diff8", "diff8_epoch", "diff2", "diff8_beam", "dirl", "dirl_greedy", "resnet101")


def _measure(case: str, options: dict[str, Any]) -> dict[str, Any]:
    from diffjax.workflows import benchmark

    return getattr(benchmark, case)(benchmark.Options(**options))


def main(arguments: Sequence[str], usage: str) -> None:
    parser = Parser(usage)
    parser.add("json", False, "Print the figures as JSON.")
    parser.add("only", ",".join(CASES), "The cases to run.")
    parser.add("repeats", 3, "Timed calls of each case; their median counts.")
    parser.add("preset", "paper", "The models' sizes: paper or quick.")
    parser.add_settings(["precision", "parallel"])
    parser.parse(arguments)
    flags, cases = parser.values, parser.values.only.split(",")
    options = parser.chosen_settings() | {"preset": flags.preset}
    Settings(**options)  # refuses bad values
    if not set(cases) <= set(CASES) or flags.repeats < 1:
        raise SettingsError(f"--only takes any of {','.join(CASES)}, and --repeats 1 or more.")
    options["repeats"] = flags.repeats

    figures: dict[str, Any] = {"precision": flags.precision, "preset": flags.preset}
    # A process for each case, so that each has a peak memory of its own.
    context = multiprocessing.get_context("spawn")
    for case in ("device", "matmul", *cases):
        logger.info("Measuring: %s", case)
        with ProcessPoolExecutor(1, context) as process:
            figures |= process.submit(_measure, case, options).result()
        if case != "matmul" and f"{case}_gflops" in figures:
            share = figures[f"{case}_gflops"] / figures["matmul_gflops"]
            figures[f"{case}_share_of_matmul"] = share
    if flags.json:
        print_json(figures)
    else:
        for name, value in figures.items():
            print(f"{name:<30}{value:.4g}" if isinstance(value, float) else f"{name:<30}{value}")
