"""diffjax evaluate --workdir=RUN [--split=test] [--data=PATH] [--json]

Scores a run's best model on a split.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from diffjax.cli.program import Parser, print_json
from diffjax.metrics.summary import format_summary


def format_results(summaries: Mapping[str, Any]) -> str:
    return "\n\n".join(f"{name}\n{format_summary(scores)}" for name, scores in summaries.items())


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("workdir", "", "The run's folder.")
    parser.add("split", "test", "train, val or test.")
    parser.add("data", "", "Where the data is now, or other data of the same kind.")
    parser.add("json", False, "Print the scores as JSON.")
    parser.add_settings(["cache_dir", "meteor"])
    parser.parse(arguments, required=["workdir"])
    flags = parser.values

    from diffjax.workflows.evaluation import evaluate

    results = evaluate(
        flags.workdir, flags.split, data=flags.data, cache_dir=flags.cache_dir, meteor=flags.meteor
    )
    if flags.json:
        # The split's scores stand at the top as in `score`, and by name as in results.json.
        print_json(next(iter(results.values())) | results)
    else:
        print(format_results(results))
