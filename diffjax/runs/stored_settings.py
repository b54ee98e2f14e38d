"""The settings that a run has stored: reading them safely, and comparing them with new ones."""

from typing import Any

from diffjax.datasets.config import DataConfig
from diffjax.errors import RunError, SettingsError
from diffjax.options import options_of
from diffjax.registry import is_outside_name
from diffjax.runs.folder import RunFolder
from diffjax.runs.migrations import migrated_values, with_own_rules
from diffjax.settings.combined import Settings
from diffjax.settings.general import General
from diffjax.settings.parts import PARTS, all_options, built_in_options


def stored_settings(folder: RunFolder, *, trust_code: bool, needs_data: bool = True) -> Settings:
    """Imports no code that the run names unless the user trusts it, or has imported it already."""
    run, config = folder.path, folder.config()
    values = migrated_values(config)
    stand_in: dict[str, Any] = {}
    try:
        classes: dict[str, type] = {}
        for flag, registry in PARTS.items():
            name = values[flag] = options_of(General)[flag].checked(values.get(flag))
            if registry.known(name) or not is_outside_name(name):
                classes[flag] = registry.find(name)
            elif flag == "dataset" and not needs_data:
                stand_in = {"data_config": DataConfig()}
            elif trust_code:
                classes[flag] = registry.find(name)
            else:
                raise RunError(
                    f"{run} needs the {flag} {name}, which is not part of diffjax. Importing it "
                    "runs its code. If you trust that, add --trust_code (trust_code=True)."
                )
        known = {*all_options(classes), *built_in_options()}
        unknown = sorted(values.keys() - known)
        if unknown and not stand_in:
            raise RunError(
                f"{run}/config.json has settings that neither this diffjax nor the run's own "
                f"configs have ({', '.join(unknown)}). Upgrade diffjax, or restore those fields."
            )
        values = {name: value for name, value in values.items() if name in known}
        return with_own_rules(Settings(**values, **stand_in), config)
    except SettingsError as error:
        raise RunError(f"{run}/config.json cannot be used: {error}") from error


def require_same_settings(run: RunFolder, settings: Settings, trust_code: bool) -> None:
    stored = stored_settings(run, trust_code=trust_code)
    earlier = stored.values()
    differences = [
        f"--{name}={earlier[name]} (now {value})"
        for name, value in settings.values().items()
        if earlier.get(name, value) != value and not settings.options()[name].free
    ]
    if settings.self_critical_steps < stored.self_critical_steps:
        differences.append(
            f"--self_critical_steps={stored.self_critical_steps}, which may only rise"
        )
    if differences:
        raise RunError(
            f"{run.path} holds a run with other settings: {', '.join(differences)}. "
            "Leave those flags out to resume it, or choose another --workdir."
        )
