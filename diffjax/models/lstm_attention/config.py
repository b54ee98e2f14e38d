"""The flags and recipes of `lstm_attention`."""

from dataclasses import dataclass
from typing import Any

from diffjax.models.config import AttentiveConfig


@dataclass(frozen=True)
class LstmAttentionConfig(AttentiveConfig):
    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.lstm_attention.model import LstmAttention

        return LstmAttention(self, shapes, rngs)
