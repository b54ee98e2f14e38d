"""Training a run, from the flags to the report."""

from pathlib import Path
from typing import Any

from diffjax.devices import on_cpu
from diffjax.metrics.meteor import start_meteor
from diffjax.options import Values
from diffjax.reports.results import Results
from diffjax.runs import RunFolder, names
from diffjax.training import parallel
from diffjax.training.fitting import Fitting
from diffjax.training.plan import plan_run
from diffjax.training.preparation import opened, prepare
from diffjax.training.stopwatch import Stopwatch
from diffjax.workflows.evaluation.evaluator import Evaluator
from diffjax.workflows.evaluation.slow_metrics import SlowMetrics
from diffjax.workflows.given_data import with_data_on_disk
from diffjax.workflows.reporting import report


def train(workdir: Path | str, *, trust_code: bool = False, **chosen: Any) -> Results:
    """Trains or resumes a run, and returns what results.json holds.

    The keywords are the flags of `diffjax train`; `model`, `dataset` and `backbone` also take a
    config or its class, and `data` a Dataset, Pairs, a pandas table or a Hugging Face data set. On
    all hosts but the first, the result is empty.
    """
    watch, run = Stopwatch(), RunFolder(workdir)
    with parallel.ending_together(), with_data_on_disk(run, chosen) as flags:
        return Results(_train(run, flags, trust_code, watch))


def _train(run: RunFolder, chosen: Values, trust_code: bool, watch: Stopwatch) -> dict[str, Any]:
    plan = plan_run(run, chosen, trust_code)
    slow = SlowMetrics(plan.settings.meteor, plan.settings.spice, plan.settings.spice_jars)
    with opened(run, plan, trust_code):
        watch.add_earlier(run)
        watch.finished("reading")
        if slow.meteor and plan.network and on_cpu() and parallel.is_first_host():
            start_meteor()  # Its tables load while the step is traced, which leaves a core idle.

        fitting = Fitting(run, prepare(run, plan), plan.network)
        watch.finished("features")

        effort = fitting.train() | {"warnings": plan.warnings + plan.store.warnings}
        watch.finished("training")
        if not parallel.is_first_host():
            return {}

        model = fitting.calibrate()
        watch.finished("finder")

        results = Evaluator(model, plan.dataset, plan.store, run).evaluate_new_model(slow)
        watch.finished("scoring")

        results["run"] = effort | watch.times()
        run.write_json(names.RESULTS, results)
        report([run.path])
        return results
