"""A name, or "package.module:Class", to the config class of a model, data set or backbone."""

import dataclasses
import difflib
import functools
import importlib
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

from diffjax.errors import SettingsError

Config = TypeVar("Config")

_OUTSIDE_NAME = re.compile(r"[\w.]+:[\w.<>]+")


def is_outside_name(name: str) -> bool:
    return _OUTSIDE_NAME.fullmatch(name) is not None


def _module_name(config: type) -> str:
    """A script's classes go by the script's name, under which another process can import them."""
    module = sys.modules.get(config.__module__)
    if config.__module__ != "__main__" or not hasattr(module, "__file__"):
        return config.__module__
    assert module is not None
    return module.__spec__.name if module.__spec__ else Path(module.__file__ or "").stem


def _descendants(base: type) -> Iterator[type]:
    """The latest first: a notebook defines its classes again and again."""
    children: list[type] = base.__subclasses__()
    for child in reversed(children):
        yield from _descendants(child)
        yield child


def _import(path: str) -> Any:
    module, _, name = path.partition(":")
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


class Registry(Generic[Config]):
    """`built_in` maps a name to "module:Class"; `required` are the methods that a config needs.

    A built-in name that ends in a colon stands for a family, whose class has `named(rest)`.
    """

    def __init__(
        self, flag: str, base: type[Config], built_in: Mapping[str, str], required: tuple[str, ...]
    ):
        self.flag, self.base, self.built_in = flag, base, built_in
        self._required = required
        self._adopted: dict[type, type[Config]] = {}
        self._named: dict[str, type[Config]] = {}

    def name_of(self, given: Any) -> str:
        """The name that config.json keeps for a name, a config class or a config."""
        if isinstance(given, str):
            return given
        config = given if isinstance(given, type) else type(given)
        path = f"{_module_name(config)}:{config.__qualname__}"
        if name := next((name for name, own in self.built_in.items() if own == path), None):
            return name
        self._named[path] = self._adopt(config, path)
        return path

    def known(self, name: str) -> type[Config] | None:
        """The class, if it is built in or this process has it already. No other code is run."""
        if path := self.built_in.get(name):
            return _import(path)
        prefix, colon, rest = name.partition(":")
        if path := self.built_in.get(prefix + colon):
            return _import(path).named(rest)
        defined = (
            config
            for config in _descendants(self.base)
            if name == f"{_module_name(config)}:{config.__qualname__}"
        )
        config = self._named.get(name) or next(defined, None)
        return None if config is None else self._adopt(config, name)

    def find(self, name: str) -> type[Config]:
        """Imports an outside class, so `name` must come from the user and not from a run."""
        if config := self.known(name):
            return config
        if not is_outside_name(name):
            names = [f"{own}NAME" if own.endswith(":") else own for own in self.built_in]
            close = difflib.get_close_matches(name.lower(), names, n=1)
            raise SettingsError(
                f"--{self.flag}={name} is not one of {', '.join(names)}"
                f"{f' (did you mean {close[0]}?)' if close else ''}. "
                "Name your own as package.module:Class."
            )
        sys.path.append("")  # An installed command does not look in the current folder.
        try:
            found = _import(name)
        except (ImportError, AttributeError) as error:
            raise SettingsError(
                f"Cannot import --{self.flag}={name} ({error}). Its module must be installed, "
                "on PYTHONPATH or in the current folder."
            ) from error
        finally:
            del sys.path[len(sys.path) - 1 - sys.path[::-1].index("")]
        self._named[name] = self._adopt(found, name)
        return self._named[name]

    def built_in_classes(self) -> dict[str, type[Config]]:
        return {name: _import(path) for name, path in self.built_in.items()}

    def _adopt(self, config: Any, name: str) -> type[Config]:
        """A class that does not derive from the base gets its optional methods all the same."""
        lacking = [
            method
            for method in self._required
            if getattr(config, method, None) in (None, getattr(self.base, method))
        ]
        if lacking or not isinstance(config, type):
            raise SettingsError(
                f"--{self.flag}={name} must name a class with the method "
                f"{' and '.join(lacking or self._required)}; see diffjax.{self.base.__name__}."
            )
        annotated = {k for k, v in config.__annotations__.items() if "ClassVar" not in str(v)}
        if annotated - getattr(config, "__dataclass_fields__", {}).keys() or (
            dataclasses.is_dataclass(config) and config.__hash__ is None
        ):
            raise SettingsError(f"Put @dataclass(frozen=True) above {name}: its fields are flags.")
        if issubclass(config, self.base):
            return config
        if config not in self._adopted:
            place = {"__module__": config.__module__, "__qualname__": config.__qualname__}
            self._adopted[config] = type(config.__name__, (config, self.base), place)
        return self._adopted[config]
