"""diffjax score --predictions=FILE --references=FILE [--metrics=bleu,cider] [--json]

Scores any system's captions. Files are COCO JSON, JSON Lines or CSV, and are matched by id.
"""

from collections.abc import Sequence

from diffjax.cli.program import Parser, print_json
from diffjax.metrics.summary import format_summary


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("predictions", "", "One caption for each id.")
    parser.add("references", "", "One or more captions for each id.")
    parser.add("metrics", "bleu,rouge,cider,meteor", "Any of these, and spice.")
    parser.add("spice_jars", "", "For SPICE: the folder of your CoreNLP jars.")
    parser.add("json", False, "Print the scores as JSON.")
    parser.parse(arguments, required=["predictions", "references"])
    flags = parser.values

    from diffjax.workflows.scoring import score

    jars = flags.spice_jars or None
    summary = score(flags.predictions, flags.references, flags.metrics, spice_jars=jars)
    if flags.json:
        print_json(summary)
    else:
        print(format_summary(summary))
