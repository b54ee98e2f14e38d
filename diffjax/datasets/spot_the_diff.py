"""Spot-the-Diff (Jhamtani and Berg-Kirkpatrick, 2018): frames from surveillance cameras."""

from pathlib import Path
from typing import Any

from diffjax.datasets.annotations import find_file, find_images, merge_by_id, parse_records
from diffjax.datasets.fields import as_captions, as_name
from diffjax.files.json_files import read_json
from diffjax.records import SPLITS, Dataset, Pair


def read_spot_the_diff(folder: Path) -> Dataset:
    """Rows with one id are one pair. Empty sentences stay, as in the published scoring."""
    files = {s: find_file(folder, f"{s}.json", f"annotations/{s}.json") for s in SPLITS}
    images, image_notes = find_images(folder, "resized_images", "images", "../resized_images")

    def parse(record: dict[str, Any]) -> Pair:
        name = as_name(record["img_id"], "img_id")
        captions = as_captions(record["sentences"])
        return Pair(name, images / f"{name}.png", images / f"{name}_2.png", captions)

    rows = {split: parse_records(path, read_json(path), parse) for split, path in files.items()}
    splits, notes = merge_by_id(rows)
    return Dataset("spot_the_diff", splits, warnings=(*image_notes, *notes))
