"""A small committee of `CellScorer`s."""

import functools
from collections.abc import Sequence

import jax
from jax import Array

from diffjax.features.normaliser import Normaliser, normalise
from diffjax.layers.cell_scorer import CellScorer
from diffjax.layers.noise import Noise
from diffjax.layers.template import Template
from diffjax.records import Weights


@functools.cache
def member_template(channels: int) -> Template[CellScorer]:
    return Template(functools.partial(CellScorer, channels))


def member_logits(
    weights: Weights, normaliser: Normaliser, grids: Sequence[Array], noise: Noise | None
) -> tuple[Array, Array]:
    """A member reads as many channels as its weights take, from its `first` on."""
    count = len(weights["narrow.kernel"])
    first = weights.get("first", 0)
    before, after = (
        jax.lax.dynamic_slice_in_dim(normalise(normaliser, grid), first, count, -1)
        for grid in grids
    )
    return member_template(count).build(weights)(before, after, noise)


@jax.jit
def logits_of(
    weights: Weights, normaliser: Normaliser, before: Array, after: Array
) -> tuple[Array, Array]:
    """The committee's mean, for the cells [B, h, w] and for the pairs [B]."""
    members: dict[str, Weights] = {}
    for name, array in weights.items():
        member, _, own_name = name.partition(".")
        members.setdefault(member, {})[own_name] = array
    opinions = [member_logits(own, normaliser, (before, after), None) for own in members.values()]
    return jax.tree.map(lambda *each: sum(each) / len(each), *opinions)
