"""Models by name. Importing this does not import JAX."""

from __future__ import annotations

import dataclasses
import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from diffjax.layers.template import Template
    from diffjax.models.interface import CaptionModel, Shapes


class Entry(NamedTuple):
    module: str
    model: str
    config: str
    fixed: Mapping[str, Any] = {}


TRAINABLE = {
    "diff": Entry("diff", "DiffTransformer", "DiffConfig"),
    "self": Entry("diff", "DiffTransformer", "DiffConfig", {"keys": "self"}),
    "no_attention": Entry("diff", "DiffTransformer", "DiffConfig", {"keys": "none"}),
    "focus": Entry("focus", "Focus", "FocusConfig"),
    "dirl": Entry("dirl", "Dirl", "DirlConfig"),
    "duda": Entry("duda", "Duda", "DudaConfig"),
    "mccformers": Entry("mccformers", "MccFormers", "MccFormersConfig"),
    "lstm_attention": Entry("lstm_attention", "LstmAttention", "LstmAttentionConfig"),
}
MODELS = (*TRAINABLE, "nearest")


def model_template(
    name: str, settings: Mapping[str, Any], shapes: Shapes
) -> Template[CaptionModel]:
    """Each field of the model's config takes the setting of the same name, if there is one."""
    from diffjax.layers.template import Template

    entry = TRAINABLE[name]
    module = importlib.import_module(f"diffjax.models.{entry.module}")
    config_class = getattr(module, entry.config)
    names = [field.name for field in dataclasses.fields(config_class)]
    config = config_class(**{key: settings[key] for key in names if key in settings}, **entry.fixed)
    return Template(lambda rngs: getattr(module, entry.model)(config, shapes, rngs))
