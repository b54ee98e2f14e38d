"""diffjax report --workdir=RUN [--workdir=RUN2 ...] [PREDICTIONS ...] [--output=PATH]

Writes a run's report.html again, or compares several runs in HTML, Markdown and LaTeX. Runs that
differ only in their seed are also shown as one row. A file in place of a run holds another system's
predictions for the first run's test pairs.

Examples:
  diffjax report --workdir=runs/first
  diffjax report runs/first theirs.json
  diffjax report runs/blocks/* --scale=100 --output=paper/blocks.html
"""

from collections.abc import Sequence

from diffjax.cli.parser import Parser
from diffjax.runs import RunFolder
from diffjax.runs.stored_settings import stored_settings


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("workdir", [], "A run's folder. Repeat it, or list folders, to compare runs.")
    parser.add("output", "", "An .html file or a folder. Empty: the first run's folder.")
    parser.add("scale", 1, "100 prints a comparison's scores x100, as many papers do.")
    parser.add_trust()
    other = "Another system's predictions"
    parser.add("data", "", "Where the run's data is now; it holds the references.", other)
    parser.add("by_order", False, "Match a file that has no ids to the test pairs by order.", other)
    parser.add("by_file_name", False, "Match ids that are paths, whatever their folders.", other)
    parser.add("columns", "", "The file's names for columns, as in id:name,prediction:out.", other)
    parser.add("encoding", "", "The file's encoding, such as cp1252. Empty: detected.", other)
    folders = parser.parse(arguments, most_positional=len(arguments))
    flags = parser.values
    folders = [*flags.workdir, *folders]
    if flags.trust_code:  # An outside data set may have published scores to show.
        for run in map(RunFolder, folders):
            if not run.path.is_file():
                stored_settings(run, trust_code=True)

    from diffjax.workflows.reporting import report

    names = ("scale", "data", "trust_code", "by_order", "by_file_name", "columns", "encoding")
    for path in report(folders, flags.output or None, **{n: getattr(flags, n) for n in names}):
        print(path)
