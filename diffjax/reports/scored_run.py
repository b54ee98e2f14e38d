"""What a report shows of a run folder."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffjax.errors import RunError
from diffjax.metrics.summary import LABELS
from diffjax.reports.gallery import GALLERY_FORMAT, from_first_format
from diffjax.runs import names
from diffjax.runs.folder import EVALUATE_AGAIN, RunFolder

Summary = dict[str, Any]


@dataclass(frozen=True)
class Run:
    files: RunFolder
    config: dict[str, Any]
    summaries: dict[str, Summary]  # by split, test first; never empty
    effort: dict[str, Any]  # seconds, steps, best_step, parameters

    @property
    def folder(self) -> Path:
        return self.files.path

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
        # The first runs have only the setting.
        return "on" if self.data.get("augmented", self.settings.get("augment")) else "off"

    def provenance(self, split: str) -> str:
        return self.summaries[split].get("provenance", self.data.get("provenance", ""))

    def statistics(self, split: str) -> dict[str, Any]:
        return self.files.read_json(names.of_split(names.STATISTICS, split), remedy=EVALUATE_AGAIN)

    def gallery(self) -> list[dict[str, Any]]:
        if not self.files.has(names.GALLERY):
            return []
        try:
            gallery = self.files.read_json(names.GALLERY, remedy=EVALUATE_AGAIN)
            if gallery.get("format") not in (1, GALLERY_FORMAT) or "examples" not in gallery:
                path = self.folder / names.GALLERY
                raise RunError(f"{path} is in another version's format; {EVALUATE_AGAIN}.")
        except RunError as error:
            logging.getLogger(__name__).warning("The report has no gallery: %s", error)
            return []
        examples = gallery["examples"]
        return list(map(from_first_format, examples)) if gallery["format"] == 1 else examples


def read_run(folder: Path) -> Run:
    files = RunFolder(folder)
    config, results = files.config(), files.results()
    effort = results.pop("run", {})
    splits = sorted(results, key=lambda name: (not name.startswith("test"), name != "val", name))
    if not splits:
        raise RunError(
            f"{folder} has no results yet. Finish its training by running the same command "
            f"again, or score it with `diffjax evaluate --workdir={folder}`."
        )
    for split in splits:
        if not _is_summary(results[split]):
            path = folder / names.RESULTS
            raise RunError(f"{path}: {split!r} does not hold scores; {EVALUATE_AGAIN}.")
    return Run(files, config, {split: results[split] for split in splits}, effort)


def _is_summary(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "pairs" in value
        and isinstance(value.get("intervals", {}), dict)
        and all(isinstance(value.get(key), int | float | None) for key in LABELS)
    )
