"""Distractors-immune representation learning with cross-modal contrastive regularisation."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, cells_of, layer_norm, start_as_difference
from diffjax.layers.noise import dropout
from diffjax.layers.positions import GridPositions, append_coordinates
from diffjax.layers.speaker import Speaker, SpeakerConfig
from diffjax.layers.transformer import BlockConfig, CrossEncoder, FeedForward
from diffjax.models.interface import INFERENCE, Context, Encoding, Loss, Scores, Shapes
from diffjax.models.spoken import SpeakerModel, block_of
from diffjax.vocabulary import PAD

if TYPE_CHECKING:
    from diffjax.models.dirl.config import DirlConfig


def dirl_loss(before: Array, after: Array, alpha: float, context: Context = INFERENCE) -> Array:
    """Draws the channels' correlation between the images [B, N, width] towards the identity."""
    before, after = (x.reshape(-1, x.shape[-1]).astype(jnp.float32) for x in (before, after))
    count = context.total(len(before))

    def centre(x: Array) -> tuple[Array, Array]:
        x = x - context.total(x.sum(0, keepdims=True)) / count
        return x, jnp.sqrt(context.total(jnp.square(x).sum(0)) / (count - 1) + 1e-12)

    (before, before_deviation), (after, after_deviation) = centre(before), centre(after)
    covariance = context.total(before.T @ after) / count
    correlation = covariance / jnp.outer(before_deviation, after_deviation)
    diagonal = jnp.eye(len(correlation))
    return (jnp.square(correlation - diagonal) * jnp.where(diagonal, 1.0, alpha)).sum()


def ccr_loss(
    text: Array, vision: Array, tokens: Array, temperature: float, context: Context = INFERENCE
) -> Array:
    """Contrasts each caption's words with what they attended to; both are [B, K, T, width]."""
    batch, captions, _ = tokens.shape
    real = (tokens != PAD)[..., None]

    def pool(x: Array) -> Array:
        mean = jnp.where(real, x.astype(jnp.float32), 0).sum(2) / jnp.maximum(real.sum(2), 1)
        return context.gather(mean).reshape(-1, x.shape[-1])

    similarity = pool(text) @ pool(vision).T
    logits = (similarity + similarity.T) / (2 * temperature)
    if context.pair_ids is None:
        pairs = jnp.arange(context.total(batch))
    else:
        pairs = context.gather(context.pair_ids)
    pairs = jnp.repeat(pairs, captions)
    # Another caption of the same pair is no negative.
    contrasted = (pairs[:, None] != pairs[None]) | jnp.eye(len(pairs), dtype=bool)
    return -jnp.diag(jax.nn.log_softmax(jnp.where(contrasted, logits, -1e9))).mean()


class Dirl(SpeakerModel):
    def __init__(self, config: DirlConfig, shapes: Shapes, rngs: nnx.Rngs):
        self.config = config
        width, heads, rate = config.width, config.attention_heads, config.dropout
        self.projection = Linear(shapes.channels + 2 * config.coordinates, width, rngs)
        self.positions = GridPositions(shapes.grid, width, rngs, deviation=0.1)
        needs_mlp = config.mlp and config.dirl_weight > 0
        self.mlp = FeedForward(width, config.feed_forward, rate, rngs) if needs_mlp else None
        self.encoder = CrossEncoder(
            BlockConfig(width, heads, 0, rate, pre_norm=False), config.encoder_layers, rngs
        )
        self.to_memory = Linear(2 * width, width, rngs)
        if config.difference_start:
            start_as_difference(self.to_memory)
        self.memory_norm = layer_norm(width, rngs) if config.input_norms else None
        self.speaker = Speaker(
            SpeakerConfig(
                block_of(config, pre_norm=False),
                config.decoder_layers,
                shapes.vocabulary_size,
                word_width=config.word_width,
                word_norm=config.input_norms,
                xavier_words=config.xavier_words,
            ),
            rngs,
        )

    @property
    def couples_pairs(self) -> bool:
        return self.config.dirl_weight > 0 or self.config.ccr_weight > 0

    def embed(self, before: Array, after: Array) -> Array:
        """Two grids -> [B, 2, N, width]."""
        grids = [append_coordinates(x) if self.config.coordinates else x for x in (before, after)]
        both = jnp.stack([cells_of(grid) for grid in grids], 1)
        return self.projection(both) + self.positions()[None, None]

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        both = self.embed(before, after)
        losses = {}
        if self.config.dirl_weight > 0:
            shared = both if self.mlp is None else self.mlp(both, context.noise)
            value = dirl_loss(shared[:, 0], shared[:, 1], self.config.alpha, context)
            losses["dirl_loss"] = Loss(value, self.config.dirl_weight)
        common, matching = self.encoder(both, context.noise)
        differences = both - common
        memory = self.to_memory(jnp.concatenate([differences[:, 0], differences[:, 1]], -1))
        if self.memory_norm is not None:
            memory = self.memory_norm(memory)
        memory = jax.nn.relu(dropout(memory, self.config.dropout, context.noise))
        return Encoding(memory, matching=matching, losses=losses)

    def score(self, encoding: Encoding, tokens: Array, context: Context = INFERENCE) -> Scores:
        logits, decoded = self.speaker(encoding.memory, tokens, context.noise)
        losses = {}
        if self.config.ccr_weight > 0:
            text, vision = decoded.after_self_attention, decoded.after_cross_attention
            value = ccr_loss(text, vision, tokens, self.config.temperature, context)
            losses["ccr_loss"] = Loss(value, self.config.ccr_weight)
        return Scores(logits, decoded.attention, losses)
