"""The sizes of the built-in networks. Importing this does not import JAX."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ResNetArchitecture:
    blocks: tuple[int, int, int, int]
    bottleneck: bool
    hub_name: str


RESNET_ARCHITECTURES = {
    "resnet18": ResNetArchitecture(
        (2, 2, 2, 2), False, "timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf"
    ),
    "resnet34": ResNetArchitecture(
        (3, 4, 6, 3), False, "timm/resnet34.a1_in1k@0e8757122c4c09b15fb9300c0fd09b3fe89e28bf"
    ),
    "resnet50": ResNetArchitecture(
        (3, 4, 6, 3), True, "timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef"
    ),
    "resnet101": ResNetArchitecture((3, 4, 23, 3), True, "timm/resnet101.tv_in1k"),
    "resnet152": ResNetArchitecture((3, 8, 36, 3), True, "timm/resnet152.tv_in1k"),
}


@dataclass(frozen=True)
class VitArchitecture:
    family: str  # whose names the weights file uses: dinov2, siglip or clip
    patch: int
    width: int
    layers: int
    heads: int
    positions: int  # cells a side of the stored position table
    activation: str
    epsilon: float = 1e-6
    class_token: bool = True
    layer_scale: bool = False
    patch_bias: bool = True
    norm_first: bool = False  # a norm before the layers, and none after them
    expansion: float = 4
    cuts_positions: bool = False  # a smaller image takes a corner of the table, and not all of it
