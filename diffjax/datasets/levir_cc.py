"""LEVIR-CC (Liu et al., 2022): satellite pictures taken years apart, half of them unchanged."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffjax.datasets.annotations import (
    DataFolder,
    as_list,
    as_object,
    parse_entries,
    parse_records,
)
from diffjax.datasets.config import PublishedConfig, required
from diffjax.datasets.fields import MAX_CAPTION_CHARACTERS, as_captions, as_name, as_split, as_text
from diffjax.datasets.published import SECOND_HAND, Benchmark
from diffjax.datasets.recipes import size
from diffjax.errors import SettingsError
from diffjax.files.json_files import read_json
from diffjax.options import Values, option
from diffjax.records import SPLITS, Change, Dataset, Pair

_FILES = ("LevirCCcaptions.json", "levir_cc_captions.json", "levir_cc_captions_from_tokens.json")
_DENIES_CHANGE = re.compile(r"\b(no (change|difference)|nothing has changed|identical|the same)\b")


def _captions_file(folder: DataFolder) -> Path:
    """Its file of a known name, or its only JSON file."""
    others = [file for file in folder.path.glob("*.json") if file.name not in _FILES]
    return folder.optional_file(*_FILES) or (
        others[0] if len(others) == 1 else folder.file(*_FILES)
    )


def read_levir_cc(data: Path, before_folder: str, after_folder: str) -> Dataset:
    """Reads the official file, or `{"train_000001.png": [captions]}`.

    The two folders replace images/{split}/A and B, and are relative to that file.
    """
    if bool(before_folder) != bool(after_folder):
        raise SettingsError("Give both --before_folder and --after_folder, or neither.")
    folder = DataFolder(data.parent if data.is_file() else data)
    path = data if data.is_file() else _captions_file(folder)
    images, folders = folder.path.absolute(), [before_folder, after_folder]
    if not before_folder:
        advice = "; name the folders as in --before_folder={split}/A --after_folder={split}/B"
        images, folders = folder.images("images", advice=advice), ["{split}/A", "{split}/B"]

    def pair(name: str, subfolder: str, captions: tuple[str, ...], flag: Any = None) -> Pair:
        changed = bool(flag) if flag in (0, 1) else not _all_deny_change(captions)
        before, after = (images / side.replace("{split}", subfolder) / name for side in folders)
        return Pair(
            name, before, after, captions, change=Change("change" if changed else "no_change")
        )

    def parse_official(record: dict[str, Any]) -> tuple[str, Pair]:
        name = as_name(record["filename"], "filename")
        split = as_split(record["split"])
        subfolder = as_text(record.get("filepath"), "filepath") or split
        captions = as_captions([_text(sentence) for sentence in as_list(record["sentences"])])
        return split, pair(name, subfolder, captions, record.get("changeflag"))

    def parse_by_name(name: str, captions: Any) -> tuple[str, Pair]:
        split = as_split(name.partition("_")[0])
        return split, pair(as_name(name, "file name"), split, as_captions(captions))

    content = read_json(path)
    if isinstance(content, dict) and "images" in content:
        rows = parse_records(path, content["images"], parse_official)
    else:
        rows = parse_entries(path, content, parse_by_name)
    by_split = {s: [row for split, row in rows if split == s] for s in SPLITS}
    return folder.dataset("levir_cc", by_split)


def _text(sentence: Any) -> str:
    if raw := as_text(as_object(sentence).get("raw"), "caption", MAX_CAPTION_CHARACTERS).strip():
        return raw
    return " ".join(as_text(token, "token") for token in as_list(sentence["tokens"]))


def _all_deny_change(captions: tuple[str, ...]) -> bool:
    return bool(captions) and all(_DENIES_CHANGE.search(text.lower()) for text in captions)


BENCHMARK = Benchmark(
    "LEVIR-CC", 1929, ("bleu4", "cider"), (("HiSem", SECOND_HAND, (0.658, 1.389)),)
)


@dataclass(frozen=True)
class LevirCcConfig(PublishedConfig):
    before_folder: str = option("", "Of the before images. Empty: images/{split}/A.", free=True)
    after_folder: str = option("", "Of the after images. Empty: images/{split}/B.", free=True)

    def load(self, path: Path | None) -> Dataset:
        return read_levir_cc(required(path, "levir_cc"), self.before_folder, self.after_folder)

    def recipe(self, preset: str, model: str) -> Values:
        return {} if preset == "paper" else {**size(256, 256), "batch_size": 16, "steps": 4000}

    def benchmark(self) -> Benchmark:
        return BENCHMARK
