"""The flags of a run's settings, which depend on its model, data set and backbone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from diffjax.cli.parser import Parser
from diffjax.options import Values, options_of
from diffjax.settings.defaults import usual_parts
from diffjax.settings.general import GROUPS, Choices
from diffjax.settings.parts import PARTS, all_options, built_in_options


def add_choices(parser: Parser, names: Iterable[str] = ()) -> None:
    """The flags that say which other flags there are; all of their group if no `names`."""
    for option in (options_of(Choices)[name] for name in names or options_of(Choices)):
        if registry := PARTS.get(option.name):
            known = ", ".join(name + "NAME" * name.endswith(":") for name in registry.built_in)
            option = replace(option, help=f"{option.help} {known}, or package.module:Class.")
        parser.add_options([option], Choices.__doc__ or "")


def add_parts(parser: Parser, chosen: Values, parts: Sequence[str] = tuple(PARTS)) -> None:
    """The flags of the chosen parts. Those of other built-in ones are accepted too."""
    dataset = chosen.get("dataset", Choices.dataset)
    usual = usual_parts(PARTS["dataset"].find(dataset), chosen.get("preset", Choices.preset))
    names = {"dataset": dataset} | usual | chosen
    configs = {f"--{part}={names[part]}": PARTS[part].find(names[part]) for part in parts}
    all_options(configs)  # refuses two fields of one name
    for title, config in configs.items():
        parser.add_options(options_of(config).values(), f"Of {title}")
    others = (
        replace(option, help=f"{option.help} For {', '.join(o.partition('=')[2] for o in owners)}.")
        for option, owners in built_in_options().values()
        if owners[0][2:].partition("=")[0] in parts
    )
    parser.add_options(others, "Of other models, data sets and backbones", rare=True)


def add_general(parser: Parser) -> None:
    for group in GROUPS:
        parser.add_options(options_of(group).values(), group.__doc__ or "")
