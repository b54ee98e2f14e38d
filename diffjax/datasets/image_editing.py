"""Image Editing Request (Tan et al., 2019): a photograph, its edit, and the request for it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffjax.datasets.annotations import (
    DataFolder,
    parse_records,
)
from diffjax.datasets.config import PublishedConfig, required
from diffjax.datasets.fields import as_captions, as_name
from diffjax.datasets.recipes import DIRL_UNTIL_NO_GAIN
from diffjax.files.json_files import read_json
from diffjax.files.paths import PathFinder
from diffjax.options import Values
from diffjax.records import Dataset, Pair


@dataclass(frozen=True)
class ImageEditingConfig(PublishedConfig):
    def load(self, path: Path | None) -> Dataset:
        """Each `uid` is a pair, as in the published counts, though some name the same images."""
        folder = DataFolder(required(path, "image_editing"))
        files = {
            "train": folder.file("train.json"),
            "val": folder.file("valid.json", "val.json"),
            "test": folder.file("test.json"),
        }
        finder = PathFinder(folder.images("images"))  # the names mix .jpg and .JPG

        def parse(record: dict[str, Any]) -> Pair:
            before, after = (finder.find(as_name(record[key], key)) for key in ("img0", "img1"))
            return Pair(as_name(record["uid"], "uid"), before, after, as_captions(record["sents"]))

        rows = {split: parse_records(file, read_json(file), parse) for split, file in files.items()}
        return folder.dataset("image_editing", rows)

    def recipe(self, preset: str, model: str) -> Values:
        if preset != "paper":
            return {"batch_size": 16, "captions_per_pair": 1, "steps": 2000}
        return DIRL_UNTIL_NO_GAIN | {"batch_size": 16} if model == "dirl" else {}
