"""Writing the report of one run, or the comparison of several."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffjax.atomic import write_bytes
from diffjax.errors import RunError, SettingsError
from diffjax.reports.comparison import comparison_files
from diffjax.reports.outside import score_outside
from diffjax.reports.run_page import run_page
from diffjax.reports.scored_run import Run, read_run
from diffjax.reports.tables import Scale
from diffjax.runs import RunFolder
from diffjax.runs.names import REPORT
from diffjax.runs.stored_settings import stored_settings
from diffjax.settings.data import scored_dataset
from diffjax.templates import SIGNATURE, JinjaMissingError
from diffjax.workflows.given_data import stored_data

logger = logging.getLogger(__name__)

_COMPARISON = "comparison.html"


def report(
    workdirs: Sequence[Path | str],
    output: Path | str | None = None,
    *,
    scale: int = 1,
    data: Path | str | None = None,
    trust_code: bool = False,
    **reading: Any,
) -> list[Path]:
    """Writes one run's report.html, or comparison.html, .md and .tex for several, and lists them.

    `output` is an .html file or a folder; by default, the first run's folder. Other runs are
    compared with the first. `scale` is 1 or 100, for a comparison's tables.

    A file among the `workdirs` holds another system's predictions for the first run's test pairs.
    The references are read from that run's data, or from `data` if it has moved. `columns`,
    `encoding`, `by_order` and `by_file_name` say how to read the file, as in `score`.

    Without Jinja2, a run's own report.html is left out with a warning, so that training ends well.
    """
    if isinstance(workdirs, str | Path):
        workdirs = [workdirs]
    given = [Path(workdir).expanduser() for workdir in workdirs]
    folders = list({folder.resolve(): folder for folder in given}.values())
    runs = _systems(folders, data, trust_code, reading)
    folders = [folder for folder in folders if not folder.is_file()]

    single = len(runs) == 1
    if scale not in ((1,) if single else (1, 100)):
        raise SettingsError(f"--scale={scale} must be 1 or, in a comparison of several runs, 100.")
    page = _page_path(Path(output or folders[0]).expanduser(), REPORT if single else _COMPARISON)
    own = single and page.resolve() == (folders[0] / REPORT).resolve()
    if not own and page.name.lower() == REPORT and RunFolder(page.parent).exists:
        raise RunError(f"{page} is that run's own report; choose another name for --output.")
    try:
        texts = {".html": run_page(runs[0])} if single else comparison_files(runs, Scale(scale))
    except JinjaMissingError as error:
        if not own:
            raise
        logger.warning(
            "%s was not written, but the run is whole. %s Then run `diffjax report --workdir=%s`, "
            "here or on a copy of the folder.",
            page,
            error,
            folders[0],
        )
        return []
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise RunError(
            f"A results.json, gallery.json or config.json in {', '.join(map(str, folders))} does "
            f"not have the form that diffjax writes ({error!r}). Restore it, or delete the first "
            "two and run `diffjax evaluate`."
        ) from error
    files = {page: texts.pop(".html")} | {page.with_suffix(s): t for s, t in texts.items()}

    try:
        for path in () if own else files:
            _refuse_to_replace_other_work(path)
        for path, text in files.items():
            write_bytes(path, text.encode("utf-8", "replace"))  # a folder's name may not be Unicode
    except OSError as error:
        raise RunError(
            f"Cannot write {path}: {error.strerror}. Choose another place with --output."
        ) from None
    return list(files)


def _systems(
    paths: Sequence[Path], data: Any, trust_code: bool, reading: dict[str, Any]
) -> list[Run]:
    runs = {path: read_run(path) for path in paths if not path.is_file()}
    if not runs:
        raise SettingsError("There is no run to report on; give at least one --workdir.")
    if files := [path for path in paths if path not in runs]:
        first = next(iter(runs.values()))
        if "test" not in first.summaries:
            raise RunError(f"{first.folder} has no test scores yet; run `diffjax evaluate` on it.")
        settings = stored_settings(first.files, trust_code=trust_code)
        chosen: dict[str, Any] = {"data": str(data or stored_data(first.files)), "cache_dir": ""}
        if "facts" in settings.options():  # those of its last scoring
            chosen["facts"] = first.summaries["test"].get("facts_details", {}).get("columns", "")
        settings = replace(settings, **chosen)
        dataset, config = scored_dataset(settings), settings.data_config
        for path in files:
            runs[path] = system = score_outside(path, first, dataset, config, **reading)
            for warning in system.warnings:
                logger.warning("%s: %s", path, warning)
    return [runs[path] for path in paths]


def _page_path(output: Path, default_name: str) -> Path:
    suffix = "" if output.is_dir() else output.suffix.lower()
    if suffix in (".md", ".tex", ".pdf"):
        raise SettingsError(
            f"--output={output} should be an .html file or a folder. A comparison's Markdown and "
            "LaTeX tables are written beside its page."
        )
    return output if suffix in (".html", ".htm") else output / default_name


def _refuse_to_replace_other_work(path: Path) -> None:
    if path.exists():
        with path.open("rb") as file:
            start = file.read(300)
        if start and SIGNATURE.encode() not in start:
            raise RunError(
                f"{path} exists and is not a diffjax report; move it, or choose another --output."
            )
