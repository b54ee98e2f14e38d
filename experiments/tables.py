"""python -m experiments.tables [--runs=runs] [--page=docs/results.md]

Rebuilds the tables of the results page from the run folders that its rows name.
"""

from collections.abc import Sequence
from pathlib import Path

from diffjax import atomic
from diffjax.cli.parser import Parser
from diffjax.cli.program import run
from diffjax.reports.results_page import refill


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("runs", "runs", "The folder that holds the runs.")
    parser.add("page", "docs/results.md", "The page to rewrite.")
    parser.parse(arguments)
    page = Path(parser.values.page)
    atomic.write_text(page, refill(page.read_text("utf-8"), Path(parser.values.runs)))


if __name__ == "__main__":
    run(main)
