"""The flags and recipes of `mvam`."""

from dataclasses import dataclass
from typing import Any

from diffjax.errors import SettingsError
from diffjax.models.config import RecurrentConfig
from diffjax.options import Values, option


@dataclass(frozen=True)
class MvamConfig(RecurrentConfig):
    raf: bool = option(False, "In the self-critical stage, also reward the maps themselves.")
    raf_noise: float = option(0.1, "The deviation of the noise with which RAF tries other maps.")
    raf_weight: float = option(1.0, "Weight of RAF's loss.")

    def check_settings(self, settings: Any) -> None:
        if self.raf and not settings.self_critical_steps:
            raise SettingsError("--raf is part of the self-critical stage, so that needs steps.")

    def self_critical_objective(self, usual: Any) -> Any:
        from diffjax.models.mvam.raf import MapReinforcement

        return MapReinforcement(usual, self.raf_noise, self.raf_weight) if self.raf else usual

    def recipe(self, preset: str) -> Values:
        """DUDA's, since none was published."""
        is_paper = preset == "paper"
        length = {"steps": 10_000, "patience": 0} if is_paper else {}
        stage = {"self_critical_steps": 2000 if is_paper else 500} if self.raf else {}
        return super().recipe(preset) | length | stage

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.mvam.model import Mvam

        return Mvam(self, shapes, rngs)
