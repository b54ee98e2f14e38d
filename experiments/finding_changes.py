"""python -m experiments.finding_changes --data=TABLE [--split=val] [--noalign]

Scores `diffjax changes` on a table's pairs: how many it flags, and how long it takes. If the table
has the columns kind, box_after and left_empty, as that of the moved camera does, its regions are
scored too. docs/results.md defines the measures.
"""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import diffjax
from diffjax.cli.compilation import keep_compiled_programs
from diffjax.cli.parser import Parser
from diffjax.cli.program import run
from diffjax.datasets.tasks import Task, table_tasks
from diffjax.images import image_size
from diffjax.images.boxes import overlap
from diffjax.images.ignoring import box_in
from diffjax.images.masks import read_mask
from diffjax.metrics.regions import region_iou
from diffjax.records import Box, Changes

LEAST_IOU = 0.25
OPPOSITE = {"added": "removed", "removed": "added"}


def pairs_of(table: str, split: str) -> list[Task]:
    rows = (task for task in table_tasks(Path(table)) if task.cells.get("split") == split)
    return list({task.images: task for task in rows}.values())


def has_changed(task: Task) -> bool:
    return str(task.cells.get("changed", task.cells.get("kind")) or 0) != "0"


def _iou(one: Box, other: Box) -> float:
    shared = overlap(one, other)
    return shared / (one[2] * one[3] + other[2] * other[3] - shared)


def _measures(task: Task, found: Changes, align: bool) -> Iterator[tuple[str, Any]]:
    regions, cells = found.regions or (), task.cells
    if not has_changed(task):
        yield "quiet", not found.changed
        return
    yield "flagged", found.changed
    if "mask" in task.files:
        mask, size = read_mask(Path(task.files["mask"])), image_size(Path(task.images[1]))
        yield "regions' IoU", region_iou(regions, mask, size)
    if "left_empty" in cells:
        boxes = [box_in(cells[name]) for name in ("box_after", "left_empty") if cells[name]]
        is_found = any(_iou(x.box, box) >= LEAST_IOU for x in regions for box in boxes)
        yield "found", is_found
        yield "exact", is_found and all(any(overlap(x.box, b) for b in boxes) for x in regions)
        yield "kind", (is_right := {x.kind for x in regions} == {cells["kind"]})
        if is_right:
            swapped = diffjax.changes(task.images[1], task.images[0], align=align).regions or ()
            opposite = OPPOSITE.get(cells["kind"], cells["kind"])
            yield "the opposite kind when swapped", {x.kind for x in swapped} == {opposite}


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("data", "", "A table of pairs, with the columns split, and changed or kind.")
    parser.add("split", "test", "Which pairs.")
    parser.add("align", True, "Match the images first.")
    parser.parse(arguments, required=["data"])
    keep_compiled_programs()
    flags, seconds = parser.values, []
    values: dict[str, list[float]] = defaultdict(list)
    for task in pairs_of(flags.data, flags.split):
        start = time.perf_counter()
        found = diffjax.changes(*task.images, align=flags.align)
        seconds.append(time.perf_counter() - start)
        for name, value in _measures(task, found, flags.align):
            values[name] += [] if value is None else [float(value)]
    for name, own in values.items():
        print(f"{name:<34}{statistics.mean(own):.3f}  ({len(own)} pairs)")
    print(f"{'seconds a pair, the median':<34}{statistics.median(seconds):.3f}")


if __name__ == "__main__":
    run(main)
