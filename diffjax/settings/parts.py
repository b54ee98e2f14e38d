"""The three open parts of a run, and which flag belongs to which."""

import difflib
import functools
from collections.abc import Iterable, Mapping
from typing import Any

from diffjax.backbones.catalog import BACKBONES
from diffjax.datasets.catalog import DATASETS
from diffjax.errors import SettingsError
from diffjax.models.catalog import MODELS
from diffjax.options import Option, Values, options_of, values_of
from diffjax.registry import Registry
from diffjax.settings.general import General

PARTS: dict[str, Registry[Any]] = {"model": MODELS, "dataset": DATASETS, "backbone": BACKBONES}
_COMMAND_FLAGS = (
    *("workdir", "json", "trust_code", "help", "flagfile", "run", "seeds", "list_runs"),
    *("coordinator", "processes", "process_id", "output"),
)


@functools.cache
def built_in_options() -> dict[str, tuple[Option, list[str]]]:
    """Each flag of a built-in part, and the choices that have it, such as "--model=dirl"."""
    found: dict[str, tuple[Option, list[str]]] = {}
    for flag, registry in PARTS.items():
        for name, config in registry.built_in_classes().items():
            for option in options_of(config).values():
                found.setdefault(option.name, (option, []))[1].append(f"--{flag}={name}")
    return found


def flattened(chosen: Mapping[str, Any]) -> Values:
    """With each config replaced by its name and its fields. Flags beside it win."""
    names: Values = {}
    fields: Values = {}
    for flag, registry in PARTS.items():
        if flag in chosen:
            names[flag] = registry.name_of(chosen[flag])
            fields |= values_of(chosen[flag])
    return fields | dict(chosen) | names


def all_options(parts: Mapping[str, type]) -> dict[str, Option]:
    """Those of a run with these classes, by "--model=NAME". No two may share a name."""
    options = dict(options_of(General))
    owners = dict.fromkeys([*options, *_COMMAND_FLAGS], "diffjax itself")
    for part, config in parts.items():
        for name, option in options_of(config).items():
            if name in owners:
                raise SettingsError(
                    f"Both {part} and {owners[name]} have a setting {name!r}, and one flag cannot "
                    "serve two. Rename that field of your config."
                )
            options[name], owners[name] = option, part
    return options


def no_such_setting(name: str, known: Iterable[str]) -> SettingsError:
    close = difflib.get_close_matches(name, [*known, *built_in_options()], n=1)
    hint = f"Did you mean {close[0]}?" if close else "diffjax train --help lists them."
    return SettingsError(f"There is no setting {name!r}. {hint}")


def configure(config: type, values: Mapping[str, Any]) -> Any:
    """An instance of a part's class, from those of the values that are its fields."""
    options = options_of(config)
    if missing := [
        f"--{n}" for n, option in options.items() if option.required and n not in values
    ]:
        raise SettingsError(f"{config.__qualname__} has no default for {' and '.join(missing)}.")
    return config(**{n: option.checked(values[n]) for n, option in options.items() if n in values})


def bare(part: str, name: str, flags: Values) -> Any:
    """At its defaults: the flags may make sense only together with the recipes."""
    config = PARTS[part].find(name)
    required = [name for name, option in options_of(config).items() if option.required]
    return configure(config, {name: flags[name] for name in required if name in flags})
