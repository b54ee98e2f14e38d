"""An alias of `diffjax.datasets.shapes.world`."""

from diffjax.datasets.shapes.world import make_shapes

__all__ = ["make_shapes"]
