"""diffjax check [--json] [--only=models,backbones,resuming,rates]

Tests this machine, with no network and no data: which devices JAX finds, whether every model and
backbone gives the CPU's results there, whether a killed run resumes, and how fast it is. The exit
status is 1 if anything fails.
"""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from diffjax.cli.benchmark import format_figures, measure
from diffjax.cli.parser import Parser
from diffjax.cli.program import print_json
from diffjax.errors import DiffjaxError, SettingsError
from diffjax.workflows.diagnostics.apart import call_apart
from diffjax.workflows.diagnostics.checks import Row, failure

logger = logging.getLogger(__name__)

_ERRORS = "against the CPU in float32 (relative error of outputs / of gradients)"
# name: (module, heading)
_PARTS = {
    "models": ("agreement", f"Models, {_ERRORS}"),
    "backbones": ("agreement", f"Backbones with random weights, {_ERRORS}"),
    "resuming": ("resuming", "A tiny run on drawn images"),
    "rates": ("", "Rates, as python -m experiments.benchmark gives them"),
}
_RATES = ("dirl", "resnet101", "dinov2_small")


def _rates(platform: str) -> dict[str, float]:
    rates = measure(_RATES, {"repeats": 2})
    if platform != "cpu":
        halved = measure(["dirl"], {"precision": "bfloat16"})
        rates |= {f"bfloat16_{name}": value for name, value in halved.items()}
    return {name: value for name, value in rates.items() if "compile" not in name}


def _describe(machine: dict[str, Any]) -> str:
    kinds = Counter(
        each["kind"] + (f" ({each['memory_gb']} GB usable)" if each["memory_gb"] else "")
        for each in machine["devices"]
    )
    devices = ", ".join(f"{count} x {kind}" for kind, count in kinds.items())
    found = f"JAX {machine['jax']} finds {devices}, and the host has {machine['cores']} cores."
    return "\n".join([found, *machine["notes"]])


def _line(row: Row) -> str:
    return f"{'ok' if row['passed'] else 'FAILED':<8}{row['name']:<16}{row['detail']}"


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("json", False, "Print the findings as JSON.")
    parser.add("only", ",".join(_PARTS), "The parts to run.")
    parser.parse(arguments)
    parts, started = parser.values.only.split(","), time.monotonic()
    if not set(parts) <= _PARTS.keys():
        raise SettingsError(f"--only takes any of {','.join(_PARTS)}.")

    def say(text: str) -> None:
        if parser.values.json:
            logger.info("%s", text)
        else:
            print(text, flush=True)

    try:
        found = call_apart("checks.machine", "machine") | {"checks": []}
    except RuntimeError as error:
        raise DiffjaxError(f"JAX cannot start on this machine: {error}") from error
    say(_describe(found))
    for part in parts:
        module, heading = _PARTS[part]
        say(f"\n{heading}")
        try:
            rows = call_apart(f"checks.{module}", part) if module else []
            if part == "rates":
                found["rates"] = _rates(found["platform"])
                say(format_figures(found["rates"]))
        except Exception as error:  # Even a crash of the driver leaves the other parts to run.
            rows = [failure(part, error)]
        for row in rows:
            found["checks"].append({"part": part, **row})
            say(_line(row))
    failed = [row["name"] for row in found["checks"] if not row["passed"]]
    seconds = round(time.monotonic() - started)
    if parser.values.json:
        print_json(found | {"passed": not failed, "seconds": seconds})
    if failed:
        raise DiffjaxError(f"These checks failed: {', '.join(failed)}.")
    say(f"\nAll passed, in {seconds} s.")
