"""The command line of an experiment file: `diffjax train` for one data set, with named runs."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from diffjax.cli import train
from diffjax.cli.parser import Parser
from diffjax.cli.program import run
from diffjax.datasets.config import DataConfig
from diffjax.errors import SettingsError
from diffjax.metrics.summary import label
from diffjax.options import Values
from diffjax.settings.presets import resolve

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Experiment:
    name: str
    dataset: str
    usage: str
    runs: Mapping[str, Values]
    expected: Mapping[str, Mapping[str, float]]

    def main(self, arguments: Sequence[str]) -> None:
        parser = train.start_parser(self.usage)
        group = "Named runs"
        parser.add("list_runs", False, "List them, with their settings and expected scores.", group)
        parser.add("run", "", "One of them, several with commas, or all. Flags win over it.", group)
        parser.add("seeds", "", "Run once for each seed: 0,1,2. --workdir then holds them.", group)
        parser.peek(arguments)
        flags = parser.values
        names = self._names(flags.run)
        base = {"dataset": self.dataset} | self.runs.get(names[0], {})
        train.finish_parser(parser, base)
        parser.parse(arguments, defaults=lambda: resolve(base | parser.chosen_settings()).values())
        if flags.list_runs:
            print("\n".join(map(self._description, self.runs)))
            return
        jobs = [(name, seed) for name in names for seed in _seeds(parser)]
        train.start_jax(parser)
        for name, seed in jobs:
            self._train(parser, name, seed, is_alone=len(jobs) == 1 and not flags.seeds)

    def _names(self, wanted: str) -> list[str]:
        """The empty name stands for the flags alone."""
        names = list(self.runs) if wanted == "all" else wanted.split(",")
        if unknown := [name for name in names if wanted and name not in self.runs]:
            raise SettingsError(f"--run={unknown[0]} is not one of all, {', '.join(self.runs)}.")
        return names

    def _description(self, name: str) -> str:
        flags = " ".join(_flag(*setting) for setting in self.runs[name].items())
        return f"{name:<23} {flags or '(the defaults)'}\n{'':<24}expect {self._expectation(name)}"

    def _expectation(self, name: str) -> str:
        scores = (f"{label(key)} {value:g}" for key, value in self.expected.get(name, {}).items())
        return ", ".join(scores) or "nothing: it has not been run"

    def _train(self, parser: Parser, name: str, seed: int | None, is_alone: bool) -> None:
        given = parser.chosen_settings() | ({} if seed is None else {"seed": seed})
        chosen, workdir = self._settings(name, given), parser.values.workdir
        if not (is_alone and workdir):
            workdir = self._folder(name, given, workdir, is_alone)
        train.train_and_print(parser, Path(workdir), chosen)
        if name in self.expected:
            logger.info("The test scores of %s should be near: %s.", name, self._expectation(name))

    def _settings(self, name: str, given: Values) -> Values:
        own = self.runs.get(name, {})
        chosen = {"dataset": self.dataset} | own | given
        if "data" in own:  # a table in the folder that --data names
            chosen["data"] = str(Path(given.get("data", "."), own["data"]))
        return chosen

    def _folder(self, name: str, given: Values, root: Path | str, is_alone: bool = False) -> Path:
        """Named after all that makes it another run."""
        settings = resolve(self._settings(name, given))
        options, is_plain = settings.options(), is_alone and not name
        has_world = (
            type(settings.data_config).recipe_without_data is not DataConfig.recipe_without_data
        )
        is_world = has_world and not settings.data
        parts = [name or self.name, *["world"] * is_world, *[settings.model] * (not name)]
        said = ["dataset", *["model"] * (not name), *["seed"] * (not is_plain)]
        parts += [
            f"{key}={value}"
            for key, value in given.items()
            if key not in said and key in options and not options[key].free
        ]
        folder = re.sub(r"[/:\\]", "_", "-".join(parts))
        if is_plain:
            return Path("runs", folder)
        return Path(root or f"runs/{self.name}", f"{folder}-seed{settings.seed}")


def _flag(name: str, value: object) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no{name}"
    return f"--{name}={value}"


def _seeds(parser: Parser) -> Sequence[int | None]:
    if not (text := parser.values.seeds):
        return [None]
    if not re.fullmatch(r"\d+(,\d+)*", text) or "seed" in parser.chosen_settings():
        raise SettingsError(f"--seeds={text} must be numbers such as 0,1,2, without a --seed.")
    return [int(seed) for seed in dict.fromkeys(text.split(","))]


def experiment(
    dataset: str,
    usage: str | None,
    runs: Mapping[str, Values] | None = None,
    expected: Mapping[str, Mapping[str, float]] | None = None,
    name: str = "",
) -> NoReturn:
    """Runs the process's arguments. `name`, by default the data set's, is its folder in runs/."""
    run(_Experiment(name or dataset, dataset, usage or "", runs or {}, expected or {}).main)
