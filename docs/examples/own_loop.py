"""A training loop of your own around a diffjax model: python own_loop.py pairs.csv [STEPS]"""

import sys

import jax
import numpy as np
import optax
from flax import nnx

import diffjax
from diffjax.backbones.catalog import ResNet18
from diffjax.features.batches import pad_tokens
from diffjax.features.extractor import Extractor
from diffjax.features.spec import FeatureSpec
from diffjax.layers.noise import Noise
from diffjax.models.dirl.config import DirlConfig
from diffjax.models.interface import Context, Shapes
from diffjax.training.objectives import model_losses
from diffjax.vocabulary import Vocabulary

pairs = diffjax.load_dataset("pairs", sys.argv[1]).splits["train"]
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 200

spec = FeatureSpec(ResNet18(stage=3), image_height=96, image_width=96)
extract = Extractor(spec, spec.backbone.load(""))
before = extract([pair.before for pair in pairs]).astype(np.float32)
after = extract([pair.after for pair in pairs]).astype(np.float32)

captions = [pair.captions[0].lower().split() for pair in pairs]
vocabulary = Vocabulary.count(captions, min_count=1, limit=5000)
tokens = pad_tokens([vocabulary.encode(words) for words in captions], length=20)[:, None]

model = DirlConfig(width=32).build(Shapes(spec.grid, spec.channels, len(vocabulary)), nnx.Rngs(0))
graph, params = nnx.split(model)
optimizer = optax.adam(1e-3)
state = optimizer.init(params)


@jax.jit
def train_step(params, state, before, after, tokens, key):
    def loss(params):
        model, context = nnx.merge(graph, params), Context(Noise(key))  # Noise drives dropout
        return model_losses(model, before, after, tokens, context, smoothing=0.1)["loss"]

    value, gradients = jax.value_and_grad(loss)(params)
    updates, state = optimizer.update(gradients, state)
    return optax.apply_updates(params, updates), state, value


for step in range(steps):
    batch = np.random.default_rng(step).choice(len(pairs), 8)
    inputs = (before[batch], after[batch], tokens[batch], jax.random.key(step))
    params, state, loss = train_step(params, state, *inputs)
    if step in (0, steps - 1) or step % 50 == 0:
        print(f"step {step}: loss {loss:.3f}")
