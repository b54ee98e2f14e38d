"""diffjax score --predictions=FILE --references=FILE [--metrics=bleu,cider] [--json]

Scores any system's captions. Files are JSON, JSON Lines, CSV, .xlsx, Parquet or Arrow, and are
matched by id.
"""

from collections.abc import Sequence

from diffjax.cli.parser import Parser
from diffjax.cli.program import print_result
from diffjax.metrics.summary import format_summary


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("predictions", "", "One caption for each id.")
    parser.add("references", "", "One or more captions for each id.")
    parser.add("metrics", "bleu,rouge,cider,meteor", "Any of these, and spice.")
    parser.add("facts", "", "Columns of the references that captions must state: kind,place.")
    parser.add("spice_jars", "", "SPICE's jars, if not where `diffjax download spice` puts them.")
    parser.add("only_predicted", False, "Leave out the references that have no prediction.")
    parser.add("by_order", False, "Match a file that has no ids, such as plain lines, by order.")
    parser.add("by_file_name", False, "Match ids that are paths, whatever their folders.")
    parser.add("columns", "", "Your names for columns, as in id:name,prediction:out,reference:gt.")
    parser.add("encoding", "", "The files' encoding, such as cp1252. It is detected otherwise.")
    parser.add("json", False, "Print the scores as JSON.")
    parser.parse(arguments, required=["predictions", "references"])
    flags = parser.values

    from diffjax.workflows.score import score

    summary = score(
        flags.predictions,
        flags.references,
        flags.metrics,
        spice_jars=flags.spice_jars or None,
        only_predicted=flags.only_predicted,
        by_order=flags.by_order,
        by_file_name=flags.by_file_name,
        columns=flags.columns,
        encoding=flags.encoding,
        facts=flags.facts,
    )
    print_result(summary, flags.json, format_summary)
