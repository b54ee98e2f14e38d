"""The ResNets on offer, and the size of their features. No JAX here."""

from dataclasses import dataclass
from typing import NamedTuple


class Architecture(NamedTuple):
    blocks: tuple[int, int, int, int]
    bottleneck: bool
    hub_name: str


ARCHITECTURES = {
    "resnet18": Architecture((2, 2, 2, 2), False, "timm/resnet18.a1_in1k"),
    "resnet34": Architecture((3, 4, 6, 3), False, "timm/resnet34.a1_in1k"),
    "resnet50": Architecture((3, 4, 6, 3), True, "timm/resnet50.a1_in1k"),
    "resnet101": Architecture((3, 4, 23, 3), True, "timm/resnet101.tv_in1k"),
    "resnet152": Architecture((3, 8, 36, 3), True, "timm/resnet152.tv_in1k"),
}


@dataclass(frozen=True)
class FeatureSpec:
    """Everything but the weights that decides an image's features."""

    backbone: str
    stage: int
    image_height: int
    image_width: int
    pool: int = 0  # if set, adaptive average pooling to pool x pool cells

    @property
    def channels(self) -> int:
        return 32 * 2**self.stage * (4 if ARCHITECTURES[self.backbone].bottleneck else 1)

    @property
    def grid(self) -> tuple[int, int]:
        if self.pool:
            return self.pool, self.pool
        stride = 2 ** (self.stage + 1)
        return -(-self.image_height // stride), -(-self.image_width // stride)

    @property
    def shape(self) -> tuple[int, int, int]:
        return (*self.grid, self.channels)

    @property
    def bytes_per_image(self) -> int:
        """In the cache, which holds half precision."""
        return 2 * self.grid[0] * self.grid[1] * self.channels
