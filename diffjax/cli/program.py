"""What every command shares: parsing flags, --help, and errors as messages."""

import json
import logging
import os
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from absl import flags

from diffjax.errors import DiffjaxError, SettingsError
from diffjax.settings import FIELDS, Settings


class Parser:
    """One command's own flags, apart from absl's global ones."""

    def __init__(self, usage: str):
        self.usage = usage
        self.values = flags.FlagValues()
        self.values.set_gnu_getopt()

    def add(self, name: str, default: Any, help: str) -> None:
        """The flag's type is that of its default; a list makes it repeatable."""
        definers: dict[type, Callable[..., Any]] = {
            bool: flags.DEFINE_boolean,
            int: flags.DEFINE_integer,
            float: flags.DEFINE_float,
            str: flags.DEFINE_string,
            list: flags.DEFINE_multi_string,
        }
        definers[type(default)](name, default, help, flag_values=self.values)

    def add_settings(self, names: Iterable[str]) -> None:
        for name in names:
            rules = FIELDS[name].metadata
            choices = f" One of: {', '.join(rules['choices'])}." if rules["choices"] else ""
            self.add(name, FIELDS[name].default, rules["help"] + choices)

    def chosen_settings(self) -> dict[str, Any]:
        given = (name for name in FIELDS if name in self.values and self.values[name].present)
        return {name: self.values[name].value for name in given}

    def parse(
        self,
        arguments: Sequence[str],
        *,
        required: Sequence[str] = (),
        most_positional: int = 0,
        defaults: Callable[[], Settings] | None = None,
    ) -> list[str]:
        """Returns the arguments that are not flags. `defaults` are those that --help shows."""
        helps = ("--help", "-h", "--helpfull", "--helpshort")
        try:
            positional = self.values(["", *(a for a in arguments if a not in helps)])[1:]
        except flags.Error as error:
            raise SettingsError(f"{str(error).rstrip('. ')}. See --help.") from error
        if any(argument in helps for argument in arguments):
            print(self._help(defaults() if defaults else None))
            raise SystemExit(0)
        if missing := [f"--{name}" for name in required if not self.values[name].value]:
            raise SettingsError(f"{' and '.join(missing)} must be given. See --help.")
        if len(positional) > most_positional:
            raise SettingsError(
                f"Unexpected argument {positional[most_positional]!r}. Flags are written "
                "--name=value; see --help."
            )
        return positional

    def _help(self, settings: Settings | None) -> str:
        lines = [textwrap.dedent(self.usage).strip(), "", "Flags:"]
        for name in self.values:
            flag = self.values[name]
            default = getattr(settings, name, flag.default)
            written = f"--[no]{name}" if flag.boolean else f"--{name}"
            shown = str(default).lower() if flag.boolean else default
            text = flag.help if default in ("", []) else f"{flag.help} (default: {shown})"
            lines.append(
                textwrap.fill(
                    text, 100, initial_indent=f"  {written:<28}", subsequent_indent=" " * 30
                )
            )
        return "\n".join(lines)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def run(command: Callable[[Sequence[str]], None]) -> NoReturn:
    """Runs a command on the process's arguments, and exits."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logger = logging.getLogger("diffjax")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (DiffjaxError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingsError) else 1)
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped.", file=sys.stderr)
        sys.exit(128 + getattr(stop, "signal_number", 2))
    sys.exit(0)
