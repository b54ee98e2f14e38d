"""From the flags that a user gave to all of a run's settings. No JAX here.

A value comes from its config's default, then the preset, the model's recipe, the data set's
recipe, the run that is resumed or started from, and last a flag.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from diffjax.datasets.config import PublishedConfig
from diffjax.models.comparing import ComparingConfig
from diffjax.options import Values, options_of, values_of
from diffjax.records import Dataset
from diffjax.settings.combined import Settings, with_decoding
from diffjax.settings.defaults import has_unsteady_pairs, suited_parts, suited_sizes, usual_parts
from diffjax.settings.general import PAPER, General
from diffjax.settings.parts import PARTS, bare, built_in_options, configure, flattened

logger = logging.getLogger(__name__)

# These serve one call, so a resumed run does not take them from the last.
_OF_ONE_CALL = ("max_steps", "cache_dir", "devices")


def resolve(chosen: Mapping[str, Any], dataset: Dataset | None = None) -> Settings:
    """The user's choices over the recipes. With the data at hand, the recipes adapt to it."""
    flags = flattened(chosen)
    general = configure(General, flags)
    data = bare("dataset", general.dataset, flags)
    names = usual_parts(type(data), general.preset)
    adapts = general.preset == "quick" and not isinstance(data, PublishedConfig)
    if adapts and dataset is not None:
        is_unsteady = has_unsteady_pairs(dataset, names | flags)
        names = suited_parts(is_unsteady, flags)
    names |= flags
    model = bare("model", names["model"], flags)
    settings = Settings(**names | _recipes(general, model, names["model"], data, flags))
    fitted = {} if dataset is None else _fitted(settings, dataset)
    if adapts and dataset is not None:
        own = settings.data_config.recipe("quick", settings.model)
        sizes = suited_sizes(dataset, settings, is_unsteady)
        fitted |= {name: value for name, value in sizes.items() if name not in own}
    # Again, because a recipe may depend on its config's other fields.
    recipes = _recipes(general, settings.model_config, settings.model, settings.data_config, flags)
    aligns = isinstance(model, ComparingConfig) and settings.backbone_config.reads_pictures
    return Settings(**with_decoding(names | {"align": aligns} | recipes | fitted, flags))


def resumed(stored: Settings, chosen: Mapping[str, Any]) -> Settings:
    """No recipe has a say, so a run goes on as it began even after the recipes have changed."""
    defaults = {name: options_of(General)[name].default for name in _OF_ONE_CALL}
    flags = flattened(chosen)
    if any(flags.get(part, getattr(stored, part)) != getattr(stored, part) for part in PARTS):
        return resolve(flags)  # which is refused as another run
    return replace(stored, **with_decoding(defaults, flags))


def inherited(source: Settings) -> Values:
    """What --init_from takes over, since the weights depend on it."""
    names = ("model", "backbone", "pool", "normalise")
    fields = values_of(source.model_config) | values_of(source.backbone_config)
    return {name: getattr(source, name) for name in names} | fields


def warn_of_unread_flags(chosen: Mapping[str, Any], settings: Settings) -> None:
    for name in sorted(flattened(chosen).keys() - settings.options().keys()):
        owners = built_in_options()[name][1]
        part = owners[0][2:].partition("=")[0]
        logger.warning(
            "--%s has no effect with --%s=%s; it belongs to %s.",
            *(name, part, getattr(settings, part), ", ".join(owners)),
        )


def _recipes(general: General, model: Any, name: str, data: Any, flags: Values) -> Values:
    preset = general.preset
    of_data = data.recipe if general.data else data.recipe_without_data
    recipes = (PAPER if preset == "paper" else {}) | model.recipe(preset) | of_data(preset, name)
    return with_decoding(recipes, flags)


def _fitted(settings: Settings, dataset: Dataset) -> Values:
    fitted = settings.backbone_config.fitted(dataset.splits["train"][0].before)
    return fitted | (settings.data_config.fitted(dataset) if settings.preset == "quick" else {})
