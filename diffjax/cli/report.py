"""diffjax report --workdir=RUN [--workdir=RUN2 ...] [--output=PATH]

Writes a run's report.html again, or compares several runs in HTML, Markdown and LaTeX. Runs that
differ only in their seed are also shown as one row.

Examples:
  diffjax report --workdir=runs/first
  diffjax report runs/blocks/* --scale=100 --output=paper/blocks.html
"""

from collections.abc import Sequence

from diffjax.cli.parser import Parser
from diffjax.runs import RunFolder
from diffjax.runs.settings import stored_settings


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("workdir", [], "A run's folder. Repeat it, or list folders, to compare runs.")
    parser.add("output", "", "An .html file or a folder. Empty: the first run's folder.")
    parser.add("scale", 1, "100 prints a comparison's scores x100, as many papers do.")
    parser.add_trust()
    folders = parser.parse(arguments, most_positional=len(arguments))
    flags = parser.values
    folders = [*flags.workdir, *folders]
    if flags.trust_code:  # An outside data set may have published scores to show.
        for run in map(RunFolder, folders):
            stored_settings(run, trust_code=True)

    from diffjax.workflows.report import report

    for path in report(folders, flags.output or None, scale=flags.scale):
        print(path)
