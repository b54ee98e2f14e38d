"""Reading what a report needs from a run folder."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffjax.errors import DataError, RunError
from diffjax.files.json_files import read_json
from diffjax.metrics.summary import LABELS
from diffjax.reports.gallery import GALLERY_FILE, GALLERY_FORMAT

_SPLIT_ORDER = ("test", "test_relabelled", "val")
_EVALUATE_AGAIN = "run `diffjax evaluate` on this run to write it again"

Summary = dict[str, Any]


@dataclass(frozen=True)
class Run:
    folder: Path
    config: dict[str, Any]
    summaries: dict[str, Summary]  # by split, test first; never empty
    effort: dict[str, Any]  # seconds, steps, best_step, parameters

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def settings(self) -> dict[str, Any]:
        return self.config["settings"]

    @property
    def data(self) -> dict[str, Any]:
        return self.config.get("data", {})

    @property
    def dataset(self) -> str:
        return str(self.data.get("name") or self.settings.get("dataset", "unnamed data"))

    @property
    def augmentation(self) -> str:
        return "on" if (self.settings.get("augment") or 0) > 0 else "off"

    def provenance(self, split: str) -> str:
        return self.summaries[split].get("provenance", self.data.get("provenance", ""))

    def statistics(self, split: str) -> dict[str, Any]:
        return _read_object(self.folder / "statistics" / f"{split}.json", _EVALUATE_AGAIN)

    def log(self) -> list[dict[str, Any]]:
        """The logged steps. Training may be writing just now, so a broken line is no error."""
        path = self.folder / "metrics.jsonl"
        steps = []
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            try:
                step = json.loads(line)
            except ValueError:
                continue
            if isinstance(step, dict) and isinstance(step.get("step"), int):
                steps.append(step)
        return steps

    def gallery(self) -> list[dict[str, Any]]:
        path = self.folder / GALLERY_FILE
        if not path.exists():
            return []
        try:
            gallery = _read_object(path, _EVALUATE_AGAIN)
            if gallery.get("format") != GALLERY_FORMAT or "examples" not in gallery:
                raise RunError(f"{path} is in another version's format; {_EVALUATE_AGAIN}.")
        except RunError as error:
            logging.getLogger(__name__).warning("The report has no gallery: %s", error)
            return []
        return gallery["examples"]


def is_run(folder: Path) -> bool:
    return (folder / "config.json").is_file()


def read_run(folder: Path) -> Run:
    if not is_run(folder):
        problem = "has no config.json" if folder.is_dir() else "is not a folder"
        inside = sorted(str(path.parent) for path in folder.glob("*/config.json"))
        hint = f", such as {inside[0]}" if inside else ""
        raise RunError(f"{folder} {problem}, so it is not a run. Give a training --workdir{hint}.")
    config = _read_object(folder / "config.json", "restore it from a copy, or train again")
    if config.get("format_version") != 1 or not isinstance(config.get("settings"), dict):
        raise RunError(
            f"{folder / 'config.json'} is not the configuration of a run that this version of "
            "diffjax can read. Give a training --workdir, or use the version that wrote it."
        )
    path = folder / "results.json"
    results = _read_object(path, _EVALUATE_AGAIN) if path.exists() else {}
    effort = results.pop("run", {})
    splits = [split for split in dict.fromkeys((*_SPLIT_ORDER, *results)) if split in results]
    if not splits:
        raise RunError(
            f"{folder} has no results yet. Finish its training by running the same command "
            f"again, or score it with `diffjax evaluate --workdir={folder}`."
        )
    for split in splits:
        if not _is_summary(results[split]):
            raise RunError(f"{path}: {split!r} does not hold scores; {_EVALUATE_AGAIN}.")
    return Run(folder, config, {split: results[split] for split in splits}, effort)


def _is_summary(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "pairs" in value
        and all(isinstance(value.get(key), int | float | None) for key in LABELS)
    )


def _read_object(path: Path, remedy: str) -> dict[str, Any]:
    try:
        value = read_json(path)
    except DataError as error:
        raise RunError(f"{error}. Or {remedy}.") from None
    if not isinstance(value, dict):
        raise RunError(f"{path} should hold a JSON object; {remedy}.")
    return value
