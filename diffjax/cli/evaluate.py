"""diffjax evaluate --workdir=RUN [--split=test] [--data=PATH] [--json]

Scores a run's best model on a split.

Examples:
  diffjax evaluate --workdir=runs/first --split=val
  diffjax evaluate --workdir=runs/first --data=next_year.csv
  diffjax evaluate --workdir=runs/first --spice
  diffjax evaluate --workdir=runs/first --facts=kind,place
  diffjax evaluate --workdir=runs/first --decode=beam --beam_size=3
"""

from collections.abc import Mapping, Sequence
from typing import Any

from diffjax.cli.parser import Parser
from diffjax.cli.program import print_json
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.datasets.pairs import TableLayout
from diffjax.metrics.summary import format_summary
from diffjax.options import options_of
from diffjax.settings.general import Decoding


def format_results(summaries: Mapping[str, Any]) -> str:
    return "\n\n".join(f"{name}\n{format_summary(scores)}" for name, scores in summaries.items())


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("workdir", "", "The run's folder.")
    parser.add("split", "test", "train, val or test.")
    parser.add("data", "", "Where the data is now, or other data: all of a table without splits.")
    parser.add("json", False, "Print the scores as JSON.")
    parser.add_options([options_of(PairsConfig)[name] for name in ("facts", *TableLayout._fields)])
    parser.add_settings(["cache_dir", "meteor", "spice", "spice_jars"])
    parser.add_trust()
    parser.add_options(options_of(Decoding).values(), "Decoding, in place of the run's own")
    parser.parse(arguments, required=["workdir"])
    flags = parser.values

    from diffjax.cli.compilation import keep_compiled_programs
    from diffjax.workflows.evaluate import evaluate

    keep_compiled_programs(flags.cache_dir)
    chosen = parser.chosen_settings() | {"data": flags.data, "trust_code": flags.trust_code}
    results = evaluate(flags.workdir, flags.split, **chosen)
    if flags.json:
        # The split's scores stand at the top as in `score`, and by name as in results.json.
        print_json(next(iter(results.values())) | results)
    else:
        print(format_results(results))
