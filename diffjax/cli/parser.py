"""A command's flags, and its --help."""

import ast
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from absl import flags

from diffjax.detection.untrained import USUAL_THRESHOLD
from diffjax.errors import SettingsError
from diffjax.options import Option, Values, options_of
from diffjax.settings.general import General

_HELPS = ("--help", "-h", "--helpfull", "--helpshort")
_DEFINERS: dict[type, Callable[..., Any]] = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    list: flags.DEFINE_multi_string,
    object: flags.DEFINE_string,
}


class Parser:
    """One command's own flags, apart from absl's global ones."""

    def __init__(self, usage: str):
        self.usage = usage
        self.values = flags.FlagValues()
        self.values.set_gnu_getopt()
        self._groups: dict[str, list[str]] = {}
        self._only_in_full_help: set[str] = set()
        self._settings: dict[str, Option] = {}

    def add(self, name: str, default: Any, help: str, group: str = "Flags") -> None:
        """The flag's type is that of its default; a list makes it repeatable."""
        self._define(Option(name, type(default), default, help=help), group)

    def add_endpoint(self) -> None:
        name = "Without a run: the SmolVLM that names things, or the model at --endpoint."
        self.add("language_model", "", f"{name} With a vlm run: where its own is.")
        self.add("endpoint", "", "Without a run: an OpenAI-compatible server that gets the crops.")

    def add_comparison(self, group: str = "Without a run") -> None:
        self.add("threshold", USUAL_THRESHOLD, "What scores less gets no region.", group)
        self.add(
            "weights", "", "DINOv2-small's, as a .safetensors file. Empty: download them.", group
        )
        self.add_settings(["bands", "value_range"], group)

    def add_trust(self, group: str = "Flags") -> None:
        help = "Import a model, data set or backbone that the run names and diffjax lacks."
        self.add("trust_code", False, help, group)

    def add_options(
        self, options: Iterable[Option], group: str = "Flags", rare: bool = False
    ) -> None:
        """Settings of a run. `rare` ones are accepted, but listed only by --helpfull."""
        for option in (option for option in options if option.name not in self.values):
            self._settings[option.name] = option
            self._define(option, group)
        if rare:
            self._only_in_full_help.add(group)

    def add_settings(self, names: Iterable[str], group: str = "Flags") -> None:
        self.add_options((options_of(General)[name] for name in names), group)

    def _define(self, option: Option, group: str) -> None:
        choices = f" One of: {', '.join(map(str, option.choices))}." if option.choices else ""
        default = repr(option.default) if option.kind is object else option.default
        text = (option.help + choices).strip()
        _DEFINERS[option.kind](option.name, default, text, flag_values=self.values)
        self._groups.setdefault(group, []).append(option.name)

    def chosen_settings(self) -> Values:
        return {
            name: _literal(name, str(flag.value)) if option.kind is object else flag.value
            for name, option in self._settings.items()
            if (flag := self.values[name]).present
        }

    def peek(self, arguments: Sequence[str]) -> None:
        """Reads the flags that are defined so far, which say what else must be."""
        self._read(arguments, known_only=True)

    def _read(self, arguments: Sequence[str], known_only: bool = False) -> list[str]:
        try:
            return self.values(["", *(a for a in arguments if a not in _HELPS)], known_only)[1:]
        except flags.Error as error:
            raise SettingsError(f"{str(error).rstrip('. ')}. See --help.") from error

    def parse(
        self,
        arguments: Sequence[str],
        *,
        required: Sequence[str] = (),
        most_positional: int = 0,
        defaults: Callable[[], Mapping[str, Any]] = dict,
    ) -> list[str]:
        """Returns the arguments that are not flags. `defaults` are those that --help shows."""
        positional = self._read(arguments)
        if any(argument in _HELPS for argument in arguments):
            print(self._help(defaults(), is_full="--helpfull" in arguments))
            raise SystemExit(0)
        if missing := [f"--{name}" for name in required if not self.values[name].value]:
            raise SettingsError(f"{' and '.join(missing)} must be given. See --help.")
        if len(positional) > most_positional:
            raise SettingsError(
                f"Unexpected argument {positional[most_positional]!r}. Flags are written "
                "--name=value; see --help."
            )
        return positional

    def _help(self, defaults: Mapping[str, Any], is_full: bool) -> str:
        lines = [textwrap.dedent(self.usage).strip()]
        for group, names in self._groups.items():
            if is_full or group not in self._only_in_full_help:
                lines += ["", f"{group}:", *(self._entry(name, defaults) for name in names)]
        lines += ["", "--flagfile=FILE reads flags from a file, one a line."]
        if self._only_in_full_help and not is_full:
            lines.append(
                "--helpfull also lists those of the other models, data sets and backbones."
            )
        return "\n".join(lines)

    def _entry(self, name: str, defaults: Mapping[str, Any]) -> str:
        flag = self.values[name]
        default = defaults.get(name, flag.default)
        written = f"--[no]{name}" if flag.boolean else f"--{name}"
        shown = str(default).lower() if flag.boolean else default
        help = "" if flag.help == "(no help available)" else flag.help
        text = help if default in ("", []) else f"{help} (default: {shown})".strip()
        first = f"  {written:<29} "
        return textwrap.fill(text, 100, initial_indent=first, subsequent_indent=" " * 32) or first


def _literal(name: str, text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError) as error:
        raise SettingsError(
            f"--{name}={text} must be written as in Python: 1,2,3 or None."
        ) from error
