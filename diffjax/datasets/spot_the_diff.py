"""Spot-the-Diff (Jhamtani and Berg-Kirkpatrick, 2018): frames from surveillance cameras."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffjax.datasets.annotations import (
    DataFolder,
    parse_records,
)
from diffjax.datasets.config import PublishedConfig, required
from diffjax.datasets.fields import as_captions, as_name
from diffjax.datasets.published import ATTENTION, SECOND_HAND, Benchmark
from diffjax.datasets.recipes import DIFF_FAMILY, DIRL_UNTIL_NO_GAIN
from diffjax.files.json_files import read_json
from diffjax.options import Values
from diffjax.records import SPLITS, Dataset, Pair

BENCHMARK = Benchmark(
    "Spot-the-Diff",
    1270,
    ("bleu4", "meteor", "cider", "spice"),
    (
        ("DUDA", ATTENTION, (0.081, 0.115, 0.34, None)),
        ("FCC", ATTENTION, (0.099, 0.129, 0.368, None)),
        ("SDCM", ATTENTION, (0.098, 0.127, 0.363, None)),
        ("DDLA", ATTENTION, (0.085, 0.12, 0.328, None)),
        ("M-VAM", SECOND_HAND, (0.101, 0.124, 0.381, None)),
        ("M-VAM + RAF", ATTENTION, (0.111, 0.129, 0.425, 0.171)),
        ("TF-self-att-2", ATTENTION, (0.109, 0.135, 0.777, 0.197)),
        ("TF-self-att-8", ATTENTION, (0.110, 0.136, 0.786, 0.191)),
        ("TF-diff-att-2", ATTENTION, (0.117, 0.137, 0.843, 0.205)),
        ("TF-diff-att-8", ATTENTION, (0.113, 0.136, 0.842, 0.202)),
        ("DIRL + CCR", SECOND_HAND, (0.103, None, 0.409, None)),
        ("M3Diff", SECOND_HAND, (None, None, 0.711, None)),
    ),
    "The TF models' CIDEr is far out of line with their BLEU and with later work, and their "
    "evaluation script was not released.",
)


@dataclass(frozen=True)
class SpotTheDiffConfig(PublishedConfig):
    paper_model = "diff"

    def load(self, path: Path | None) -> Dataset:
        """Rows with one id are one pair. Empty sentences stay, as in the published scoring."""
        folder = DataFolder(required(path, "spot_the_diff"))
        files = {s: folder.file(f"{s}.json", f"annotations/{s}.json") for s in SPLITS}
        images = folder.images("resized_images", "images", "../resized_images")

        def parse(record: dict[str, Any]) -> Pair:
            name = as_name(record["img_id"], "img_id")
            captions = as_captions(record["sentences"])
            return Pair(name, images / f"{name}.png", images / f"{name}_2.png", captions)

        rows = {split: parse_records(file, read_json(file), parse) for split, file in files.items()}
        return folder.dataset("spot_the_diff", rows)

    def recipe(self, preset: str, model: str) -> Values:
        if preset != "paper":
            return {"batch_size": 16, "captions_per_pair": 2, "steps": 4000}
        if model in DIFF_FAMILY:
            return {"heads": 2, "visits_per_epoch": 3}
        return DIRL_UNTIL_NO_GAIN | {"batch_size": 64} if model == "dirl" else {}

    def benchmark(self) -> Benchmark:
        return BENCHMARK
