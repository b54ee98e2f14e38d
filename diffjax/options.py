"""The fields of a config as flags: their help, their types and their limits."""

import dataclasses
import functools
import numbers
import os
import types
import typing
from collections.abc import Sequence
from typing import Any

from diffjax.errors import SettingsError

Values = dict[str, Any]
"""Settings by the names of their flags."""

NO_FLAG = {"flag": False}
"""The metadata of a config's field that only diffjax itself sets."""

_SCALARS = (bool, int, float, str)


def option(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] = (),
    least: float = 0,
    most: float = 2**31 - 1,
    free: bool = False,
    listed: bool = False,
) -> Any:
    """A config field with help and limits. A `free` one may differ when a run is resumed.

    A `listed` one is a text of names between commas, which Python may also give as a list.
    """
    metadata = {"help": help, "choices": choices, "least": least, "most": most, "free": free}
    return dataclasses.field(default=default, metadata=metadata | {"listed": listed})


@dataclasses.dataclass(frozen=True)
class Option:
    name: str
    kind: type  # bool, int, float or str; `object` for any other value that JSON can hold
    default: Any
    required: bool = False  # the field has no default
    help: str = ""
    choices: Sequence[str] = ()
    least: float = float("-inf")
    most: float = float("inf")
    free: bool = False
    listed: bool = False

    def checked(self, value: Any) -> Any:
        """The value as a plain Python one, which NumPy's numbers and paths are not."""
        if self.kind is object or (value is None and self.default is None):
            return _literal(self.name, value)
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif self.listed and isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        elif isinstance(value, numbers.Number) or hasattr(value, "dtype"):
            value = getattr(value, "item", lambda: value)()
        if type(value) is not self.kind and (self.kind, type(value)) != (float, int):
            wanted = self.kind.__name__
            raise SettingsError(f"--{self.name} takes a value of type {wanted}, not {value!r}.")
        if self.choices and value not in self.choices:
            known = ", ".join(map(str, self.choices))
            raise SettingsError(f"--{self.name}={value} is not one of {known}.")
        if self.kind in (int, float) and not value >= self.least:
            raise SettingsError(f"--{self.name}={value} must be at least {self.least}.")
        if self.kind in (int, float) and value > self.most:
            raise SettingsError(f"--{self.name}={value} must be at most {self.most}.")
        return value


def _literal(name: str, value: Any) -> Any:
    """Lists become tuples, so that a config stays hashable and equals its stored copy."""
    if isinstance(value, list | tuple):
        return tuple(_literal(name, item) for item in value)
    if value is not None and not isinstance(value, _SCALARS):
        raise SettingsError(
            f"{name}={value!r} cannot be a flag or be saved in config.json. Give the field a "
            "number, a text, a truth value, None or a tuple of those."
        )
    return value


def _kind(hint: Any, default: Any) -> type:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    hints = [h for h in typing.get_args(hint) if h is not type(None)] if is_union else [hint]
    if len(hints) == 1 and hints[0] in _SCALARS:
        return hints[0]
    return type(default) if type(default) in _SCALARS else object


@functools.cache
def _options_of(config: Any) -> dict[str, Option]:
    if not dataclasses.is_dataclass(config):
        return {}
    hints = typing.get_type_hints(config)
    options = {}
    for field in (field for field in dataclasses.fields(config) if field.init):
        if field.metadata == NO_FLAG:
            continue
        factory = field.default_factory
        default = field.default if factory is dataclasses.MISSING else factory()
        required = default is dataclasses.MISSING
        rules = {k: v for k, v in field.metadata.items() if k in Option.__dataclass_fields__}
        if typing.get_origin(hints[field.name]) is typing.Literal:
            rules["choices"] = typing.get_args(hints[field.name])
        kind = _kind(hints[field.name], default)
        options[field.name] = Option(
            field.name, kind, None if required else default, required, **rules
        )
    return options


def options_of(config: type) -> dict[str, Option]:
    return _options_of(config)


def values_of(config: object) -> Values:
    return {name: getattr(config, name) for name in options_of(type(config))}
