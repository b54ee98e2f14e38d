"""The `diffjax` command."""

import importlib
import os
from collections.abc import Sequence
from importlib import metadata
from typing import NoReturn

from diffjax.cli.program import run
from diffjax.errors import SettingsError

# name: (module, function, description). A command's module is imported only when it runs.
_COMMANDS = {
    "review": ("review", "main", "caption your pairs in a browser, and train on them"),
    "train": ("train", "main", "train a model on your own pairs or on a data set"),
    "evaluate": ("evaluate", "main", "score a run on a split"),
    "caption": ("caption", "main", "describe the change between two images"),
    "changes": ("changes", "main", "find where two images differ, with no training"),
    "serve": ("serve", "main", "serve a model's captions over HTTP"),
    "export": ("export", "main", "write a run as a small folder to share"),
    "import": ("importing", "main", "turn a checkpoint of the papers' authors into a run"),
    "score": ("score", "main", "score any system's captions"),
    "inspect": ("data_commands", "inspect", "count a data set and list its faults"),
    "report": ("report", "main", "write a run's report, or compare runs"),
    "check": ("check", "main", "test this machine and its devices"),
    "download": ("data_commands", "download", "download BLOCKS, or SPICE's jars"),
    "prepare": ("data_commands", "prepare", "convert a data set for tensorflow-datasets"),
}


def _dispatch(arguments: Sequence[str]) -> None:
    name = arguments[0] if arguments else "--help"
    if name in ("--help", "-h", "help"):
        print("diffjax COMMAND [FLAGS]: change captioning. Each command has its own --help.\n")
        for command, (_, _, description) in _COMMANDS.items():
            print(f"  {command:<10}{description}")
    elif name == "--version":
        print(metadata.version("diffjax"))
    elif name in _COMMANDS:
        module, function, _ = _COMMANDS[name]
        if name not in ("train", "check"):  # JAX would take most of a GPU, and fail other commands.
            os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        getattr(importlib.import_module(f"diffjax.cli.{module}"), function)(arguments[1:])
    else:
        raise SettingsError(f"{name!r} is not a command. Choose from {', '.join(_COMMANDS)}.")


def main() -> NoReturn:
    run(_dispatch)
