"""diffjax report --workdir=RUN [--workdir=RUN2 ...] [--output=PATH]

Writes a run's report.html again, or compares several runs in HTML, Markdown and LaTeX.
"""

from collections.abc import Sequence
from pathlib import Path

from diffjax.cli.program import Parser


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("workdir", [], "A run's folder. Repeat it to compare runs with the first.")
    parser.add("output", "", "An .html file or a folder. Empty: the first run's folder.")
    parser.parse(arguments, required=["workdir"])
    flags = parser.values

    from diffjax.workflows.reporting import report

    for path in report(flags.workdir, Path(flags.output).expanduser() if flags.output else None):
        print(path)
