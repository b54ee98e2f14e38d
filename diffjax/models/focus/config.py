"""The flags and recipes of `focus`."""

from dataclasses import dataclass
from typing import Any

from diffjax.models.config import CellWordsConfig
from diffjax.options import Values


@dataclass(frozen=True)
class FocusConfig(CellWordsConfig):
    def recipe(self, preset: str) -> Values:
        return super().recipe(preset) if preset == "paper" else {"learning_rate": 1.5e-3}

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.focus.model import Focus

        return Focus(self, shapes, rngs)
