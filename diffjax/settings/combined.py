"""The general settings and the configs of model, data set and backbone, as one flat whole."""

from dataclasses import dataclass, replace
from typing import Any

from diffjax.backbones.interface import Backbone
from diffjax.datasets.config import DataConfig
from diffjax.datasets.own_pairs import SplittingConfig
from diffjax.errors import SettingsError
from diffjax.features.proposals import Proposer
from diffjax.features.spec import FeatureSpec
from diffjax.images import Levels
from diffjax.models.config import ModelConfig, PretrainedConfig
from diffjax.options import Option, Values, options_of, values_of
from diffjax.settings.general import General
from diffjax.settings.parts import (
    PARTS,
    all_options,
    built_in_options,
    configure,
    flattened,
    no_such_setting,
)

_ATTRIBUTES = {"model": "model_config", "dataset": "data_config", "backbone": "backbone_config"}
_USUAL_BEAMS = 5


@dataclass(frozen=True, init=False)
class Settings(General):
    """Takes flags as keywords, and gives each as an attribute, whichever config owns it."""

    model_config: ModelConfig = None  # type: ignore[assignment]
    data_config: DataConfig = None  # type: ignore[assignment]
    backbone_config: Backbone = None  # type: ignore[assignment]

    def __init__(self, **chosen: Any):
        given = {flag: chosen.pop(name, None) for flag, name in _ATTRIBUTES.items()}
        values = flattened(chosen)
        general = configure(General, values)
        vars(self).update(vars(general))
        for flag, attribute in _ATTRIBUTES.items():
            # A bare DataConfig stands for an outside data set that a captioner does without.
            if type(given[flag]) is not DataConfig:
                old, config = given[flag], PARTS[flag].find(getattr(general, flag))
                given[flag] = new = configure(config, values_of(old) | values)
                if isinstance(old, SplittingConfig) and isinstance(new, SplittingConfig):
                    given[flag] = replace(new, reading_rules=old.reading_rules)
            vars(self)[attribute] = given[flag]
        options = self.options()
        for name in values.keys() - options.keys():
            if name not in built_in_options():
                raise no_such_setting(name, options)
            built_in_options()[name][0].checked(values[name])
        self._check()

    def __getattr__(self, name: str) -> Any:
        for config in (vars(self).get(attribute) for attribute in _ATTRIBUTES.values()):
            if name in options_of(type(config)):
                return getattr(config, name)
        raise AttributeError(f"This run has no setting {name!r}.")

    def options(self) -> dict[str, Option]:
        """Every flag that this run reads."""
        return all_options(
            {f"--{k}={getattr(self, k)}": type(getattr(self, v)) for k, v in _ATTRIBUTES.items()}
        )

    def values(self) -> Values:
        return {name: getattr(self, name) for name in self.options()}

    def _check(self) -> None:
        self.features.require_pictures(self.align)  # `features` refuses bad --bands too
        if self.beam_size > 1 and self.decode not in ("auto", "beam"):
            raise SettingsError(
                f"--beam_size={self.beam_size} does not go with --decode={self.decode}."
            )

    @property
    def features(self) -> FeatureSpec:
        levels = Levels(self.bands, self.value_range)
        size = (self.image_height, self.image_width)
        return FeatureSpec(self.backbone_config, *size, self.pool, levels)

    @property
    def proposer(self) -> Proposer | None:
        model, spec = self.model_config, self.features
        proposes = model.makes_proposals and spec.backbone.reads_pictures
        return Proposer(self.model, model, spec) if proposes else None

    def room_for(self, words: int) -> int:
        """The `vocabulary_size` of a model for so many words."""
        # A few words come from fixed templates, and a pretrained model brings its own.
        if words <= self.vocabulary_multiple or isinstance(self.model_config, PretrainedConfig):
            return words
        return words + -words % self.vocabulary_multiple

    @property
    def last_step(self) -> int:
        return self.max_steps or self.steps + self.self_critical_steps

    @property
    def decoding(self) -> str:
        """greedy, beam, sample, consensus, forecast or retrieval."""
        usual = "beam" if self.beam_size > 1 else "greedy"
        return {"auto": usual, "calibrated": "retrieval"}.get(self.decode, self.decode)

    @property
    def beams(self) -> int:
        return self.beam_size if self.beam_size > 1 else _USUAL_BEAMS


def with_decoding(base: Values, chosen: Values) -> Values:
    """`base | chosen`, where choosing one of --decode and --beam_size resets the other."""
    if "beam_size" in chosen:
        base = base | {"decode": "auto"}
    elif chosen.get("decode", "beam") not in ("auto", "beam"):
        base = base | {"beam_size": 1}
    return base | chosen
