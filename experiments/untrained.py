"""python -m experiments.untrained --data=TABLE [--split=test] [--language_model=NAME]

Captions a table's pairs without a run, and scores the sentences by the columns that it has:
`quoted`, as for the posters, or `kind` and `thing`, as for the moved camera.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import mean

import diffjax
from diffjax.cli.compilation import keep_compiled_programs
from diffjax.cli.parser import Parser
from diffjax.cli.program import run
from diffjax.datasets.tasks import Task
from experiments.finding_changes import OPPOSITE, has_changed, pairs_of


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _verbs(text: str) -> set[str]:
    return {"added", "removed", "moved", "changed"} & set(_words(text))


def _measures(captioner: diffjax.Captioner, task: Task) -> Iterator[tuple[str, float]]:
    cells, text = task.cells, captioner.caption(*task.images).text
    print(f"{cells['id']}: {text}", flush=True)
    if quoted := _words(cells.get("quoted", "")):
        yield "quoted words", mean(word in _words(text) for word in quoted)
    if "thing" in cells:
        names_it = _words(cells["thing"])[-1] in _words(text)
        yield "the right thing", names_it
        yield "another thing", not names_it and text.startswith(("a ", "an "))
        yield "the right verb", (is_right := _verbs(text) == {cells["kind"]})
        if is_right:
            swapped = captioner.caption(*task.images[::-1]).text
            opposite = OPPOSITE.get(cells["kind"], cells["kind"])
            yield "the opposite verb when swapped", _verbs(swapped) == {opposite}


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("data", "", "A table of pairs.")
    parser.add("split", "test", "Which pairs.")
    parser.add_endpoint()
    parser.parse(arguments, required=["data"])
    keep_compiled_programs()
    flags = parser.values
    captioner = diffjax.load(language_model=flags.language_model, endpoint=flags.endpoint)
    values: dict[str, list[float]] = defaultdict(list)
    for task in filter(has_changed, pairs_of(flags.data, flags.split)):
        for name, value in _measures(captioner, task):
            values[name].append(value)
    for name, own in values.items():
        print(f"{name:<34}{mean(map(float, own)):.3f}  ({len(own)} pairs)")


if __name__ == "__main__":
    run(main)
