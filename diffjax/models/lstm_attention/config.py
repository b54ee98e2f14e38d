"""The flags and recipes of `lstm_attention`."""

from dataclasses import dataclass
from typing import Any

from diffjax.models.config import RecurrentConfig
from diffjax.options import Values


@dataclass(frozen=True)
class LstmAttentionConfig(RecurrentConfig):
    """No code or sizes were published; the paper preset follows DUDA's decoder."""

    def recipe(self, preset: str) -> Values:
        return super().recipe(preset) | ({} if preset == "paper" else {"map_width": 32})

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.lstm_attention.model import LstmAttention

        return LstmAttention(self, shapes, rngs)
