"""Writes flags.md from the code: python docs/generate_flags.py [OUTPUT]"""

import runpy
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn
from unittest import mock

from diffjax.cli.main import _COMMANDS
from diffjax.cli.parser import Parser
from diffjax.options import options_of
from diffjax.settings.parts import PARTS

INTRODUCTION = """\
# Flags

This page is generated from the code by `python docs/generate_flags.py`; do not edit it.

Write a flag as `--name=value`, and a switch as `--name` or `--noname`. `--flagfile=FILE` reads
flags from a file, one a line, with `#` for comments; flags after it win.

The defaults below apply where no [preset](training.md#presets) sets another value.
`diffjax train --help` shows those for the `--dataset`, `--preset`, `--model` and `--backbone`
given beside it, and `--helpfull` adds the flags of all other models, data sets and backbones.

Every command prints results to standard output and progress to standard error. A mistake gives
one message and the exit status 1, or 2 for a bad flag."""

PART_TITLES = {"model": "Models", "dataset": "Data sets", "backbone": "Backbones"}
TOOLS = ("benchmark", "robustness", "servers", "tables")


class Flag(NamedTuple):
    """The cells of one row."""

    name: str
    default: str
    meaning: str


Groups = dict[str, list[Flag]]


class _ReadyToParse(Exception):
    """Stops a command once it has defined its flags, and carries its parser."""


def parser_of(module: str, *arguments: str) -> Parser:
    """The parser of `python -m module arguments`, without running the command."""

    def stop(parser: Parser, *_: Any, **__: Any) -> NoReturn:
        raise _ReadyToParse(parser)

    with mock.patch.object(Parser, "parse", stop), mock.patch.object(sys, "argv", ["", *arguments]):
        try:
            runpy.run_module(module, run_name="__main__")
        except _ReadyToParse as ready:
            return ready.args[0]
    raise RuntimeError(f"{module} {' '.join(arguments)} parsed no flags.")


def groups_of(parser: Parser) -> Groups:
    def described(name: str) -> Flag:
        flag = parser.values[name]
        default = str(flag.default).lower() if flag.boolean else flag.default
        help = flag.help.partition(";\n")[0]  # absl adds a line to a repeatable flag's
        return Flag(
            f"`--[no]{name}`" if flag.boolean else f"`--{name}`",
            "" if default in ("", []) else f"`{default}`",
            "" if help == "(no help available)" else help,
        )

    return {title: list(map(described, names)) for title, names in parser._groups.items()}


def flags_in(groups: Groups) -> list[Flag]:
    return [flag for flags in groups.values() for flag in flags]


def table(rows: Iterable[tuple[str, ...]], *more_headings: str) -> str:
    headings = ("Flag", "Default", "Meaning", *more_headings)
    lines = [headings, ("---",) * len(headings), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in lines)


def command_section(title: str, parser: Parser, of_train: list[Flag]) -> list[str]:
    """Flags that mean the same as in `train` are only named."""
    all_groups = groups_of(parser)
    # The groups "Of --model=..." and the like are listed once, by `part_section`.
    groups = {name: flags for name, flags in all_groups.items() if not name.startswith("Of ")}
    blocks = [f"## {title}"]
    if not of_train:
        for name, flags in groups.items():
            blocks += [f"### {name}", table(flags)]
    else:
        if own := [flag for flag in flags_in(groups) if flag not in of_train]:
            blocks.append(table(own))
        if shared := [flag.name for flag in flags_in(groups) if flag in of_train]:
            blocks.append(f"As in [`train`](#diffjax-train): {', '.join(shared)}.")
    links = [
        f"[{heading.lower()}](#{heading.lower().replace(' ', '-')})"
        for part, heading in PART_TITLES.items()
        if any(name.startswith(f"Of --{part}=") for name in all_groups)
    ]
    return blocks + [f"It also takes the flags of {', '.join(links)}."] * bool(links)


def part_section(part: str) -> list[str]:
    """One row for each flag, with the built-in configs that have it."""
    owners: dict[Flag, list[str]] = {}
    without = []
    for name, config in PARTS[part].built_in_classes().items():
        written = f"`{name}{'NAME' * name.endswith(':')}`"
        parser = Parser("")
        parser.add_options(options_of(config).values())
        flags = flags_in(groups_of(parser))
        for flag in flags:
            owners.setdefault(flag, []).append(written)
        if not flags:
            without.append(written)
    rows = [(*flag, ", ".join(names)) for flag, names in owners.items()]
    blocks = [f"## {PART_TITLES[part]}", table(rows, f"For `--{part}`")]
    return blocks + [f"Without flags of their own: {', '.join(without)}."] * bool(without)


def page() -> str:
    train = parser_of("diffjax", "train")
    of_train = flags_in(groups_of(train))
    blocks = [INTRODUCTION, *command_section("diffjax train", train, [])]
    for part in PARTS:
        blocks += part_section(part)
    for name in (name for name in _COMMANDS if name != "train"):
        blocks += command_section(f"diffjax {name}", parser_of("diffjax", name), of_train)
    blocks += [
        "## python -m experiments.NAME",
        "An [experiment](reproducing.md#experiments) takes all flags of `train`, and these:",
        table(groups_of(parser_of("experiments.shapes"))["Named runs"]),
    ]
    for module in (f"experiments.{tool}" for tool in TOOLS):
        blocks += command_section(f"python -m {module}", parser_of(module), of_train)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("flags.md")
    output.write_text(page(), "utf-8")
