"""What training minimises."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import optax
from jax import Array

from diffjax.models.interface import CaptionModel, Context
from diffjax.training.state import Batch
from diffjax.vocabulary import PAD

Metrics = dict[str, Array]
Objective = Callable[[CaptionModel, Array, Array, Batch, Context], Metrics]
"""(model, before, after, batch, context) -> `loss`, and any other numbers to log."""


def summed_cross_entropy(logits: Array, targets: Array, smoothing: float) -> Array:
    """Over the targets that are not padding. Smoothing spreads its mass over all words."""
    wanted = optax.smooth_labels(jax.nn.one_hot(targets, logits.shape[-1]), smoothing)
    losses = optax.softmax_cross_entropy(logits.astype(jnp.float32), wanted)
    return jnp.where(targets != PAD, losses, 0).sum()


def model_losses(
    model: CaptionModel,
    before: Array,
    after: Array,
    tokens: Array,
    context: Context,
    smoothing: float,
) -> Metrics:
    """`loss` and its terms, each over the whole batch however many devices share it."""
    encoding = model.encode(before, after, context)
    scores = model.score(encoding, tokens[..., :-1], context)
    token_count = context.token_count
    if token_count is None:
        token_count = context.total((tokens[..., 1:] != PAD).sum())
    summed = context.total(summed_cross_entropy(scores.logits, tokens[..., 1:], smoothing))
    caption_loss = summed / token_count
    extra = encoding.losses | scores.losses
    if not extra:
        return {"loss": caption_loss}
    total = caption_loss + sum(term.weight * term.value for term in extra.values())
    terms = {name: term.value for name, term in extra.items()}
    return {"loss": total, "caption_loss": caption_loss, **terms}


@dataclass(frozen=True)
class CrossEntropy:
    """Teacher forcing, plus the model's own losses."""

    label_smoothing: float = 0.0

    def __call__(
        self, model: CaptionModel, before: Array, after: Array, batch: Batch, context: Context
    ) -> Metrics:
        return model_losses(model, before, after, batch.tokens, context, self.label_smoothing)


@dataclass(frozen=True)
class InHalves:
    """The mean of an objective over a batch's even pairs and over its odd ones."""

    objective: Objective

    def __call__(
        self, model: CaptionModel, before: Array, after: Array, batch: Batch, context: Context
    ) -> Metrics:
        halves = []
        for rows in (slice(0, None, 2), slice(1, None, 2)):
            one, other, part = jax.tree.map(operator.itemgetter(rows), (before, after, batch))
            own = {"pair_ids": part.pair_ids, "changed": part.changed, "proposals": part.proposals}
            part_context = replace(context, token_count=None, **own)
            halves.append(self.objective(model, one, other, part, part_context))
        return jax.tree.map(lambda even, odd: (even + odd) / 2, *halves)
