"""The flags and recipes of `sdcm` and `fcc`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from diffjax.models.config import AttentiveConfig


@dataclass(frozen=True)
class SdcmConfig(AttentiveConfig):
    enlargement: ClassVar[int] = 1

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.sdcm.model import Sdcm

        return Sdcm(self, shapes, rngs)


class FccConfig(SdcmConfig):
    enlargement = 2
