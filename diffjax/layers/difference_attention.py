"""Difference attention along a trajectory of in-between images (equations 3 to 5)."""

from typing import Literal

import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, softmax

Keys = Literal["difference", "self", "none"]


def trajectory(before: Array, after: Array, heads: int) -> list[tuple[Array, Array]]:
    """Equations 4 and 5: (v_i, c_i) for i = 1..H, each shaped like `before`."""
    changes = [i / (heads - 1) * (after - before) for i in range(heads)]
    return [(before + change, change) for change in changes]


class DifferenceHead(nnx.Module):
    def __init__(self, channels: int, scaled: bool, rngs: nnx.Rngs):
        key_width = max(1, channels // 8)
        self.scale = key_width**-0.5 if scaled else 1.0
        self.query = Linear(channels, key_width, rngs)
        self.key = Linear(channels, key_width, rngs)
        self.value = Linear(channels, channels, rngs)
        self.gamma = nnx.Param(jnp.zeros(()))

    def __call__(self, asking: Array, v: Array, c: Array) -> tuple[Array, Array]:
        """Equation 3: h = gamma * Attention(v, c, v) + v, at the cells `asking` of v.

        asking [batch, Q, C], v and c [batch, N, C] -> h [batch, Q, C], weights [batch, Q, N].
        """
        weights = softmax(jnp.einsum("bqd,bnd->bqn", self.query(asking) * self.scale, self.key(c)))
        # Rows of weights sum to 1, so the two orders are equal; project the fewer rows.
        few_ask = asking.shape[1] < v.shape[1]
        attended = self.value(weights @ v) if few_ask else weights @ self.value(v)
        return self.gamma[...] * attended + asking, weights

    def uniform(self, asking: Array, v: Array) -> tuple[Array, Array]:
        """Equation 3 where c = 0: all keys are equal, so attention is a mean over cells."""
        weights = jnp.full((*asking.shape[:2], v.shape[1]), 1 / v.shape[1], v.dtype)
        return self.gamma[...] * self.value(v.mean(1, keepdims=True)) + asking, weights


class DifferenceAttention(nnx.Module):
    """One attention head for each of H images on the way from `before` to `after`.

    Args:
      channels: C, the width of a cell.
      heads: H, at least 2.
      keys: "difference" for the paper's model, "self" for its baseline, "none" for h_i = v_i.
      scaled: divide the logits by sqrt(d_k), as equation 1 does and the authors' code does not.
    """

    def __init__(
        self,
        channels: int,
        heads: int,
        *,
        keys: Keys = "difference",
        scaled: bool = False,
        rngs: nnx.Rngs,
    ):
        if heads < 2:
            raise ValueError(f"A trajectory needs at least 2 images, not heads={heads}.")
        if keys not in ("difference", "self", "none"):
            raise ValueError(f"keys must be 'difference', 'self' or 'none', not {keys!r}.")
        self.length = heads
        self.keys = keys
        self.heads = nnx.List(
            [] if keys == "none" else [DifferenceHead(channels, scaled, rngs) for _ in range(heads)]
        )

    def __call__(
        self, before: Array, after: Array, at: Array | None = None
    ) -> tuple[Array, Array | None]:
        """Attends over cells [batch, N, C], or over grids [batch, height, width, C].

        Returns h [batch, H, Q, C] and the weights [batch, H, Q, N] (None without attention).
        Q is N, unless `at` [batch, Q] lists the only cells whose result is wanted.
        """
        before, after = (x.reshape(len(x), -1, x.shape[-1]) for x in (before, after))
        outputs, all_weights = [], []
        for i, (v, c) in enumerate(trajectory(before, after, self.length)):
            asking = v if at is None else jnp.take_along_axis(v, at[..., None], axis=1)
            if self.keys == "none":
                outputs.append(asking)
                continue
            if self.keys == "difference" and i == 0:
                h, weights = self.heads[i].uniform(asking, v)
            else:
                h, weights = self.heads[i](asking, v, c if self.keys == "difference" else v)
            outputs.append(h)
            all_weights.append(weights)
        return jnp.stack(outputs, 1), jnp.stack(all_weights, 1) if all_weights else None
