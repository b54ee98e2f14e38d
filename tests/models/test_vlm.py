import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageDraw

from diffjax.errors import SettingsError
from diffjax.features.encoder import Inputs
from diffjax.features.normaliser import fit_normaliser
from diffjax.images.comparison import Tolerance, compare_pixels
from diffjax.inference.network import Network
from diffjax.models.interface import Context
from diffjax.models.language.cuts import best_grid, cut, grids_of
from diffjax.models.vlm.subjects import MEASURES, subjects_of
from diffjax.settings import Settings


def find_subjects(before, after):
    return subjects_of(compare_pixels(before, after, Tolerance()))


def scene(*boxes):
    image = Image.new("RGB", (200, 160), "khaki")
    for box in (*boxes, (90, 70, 110, 90)):
        ImageDraw.Draw(image).ellipse(box, "navy")
    return np.asarray(image)


def test_a_thing_that_moved_is_found_where_it_was_and_where_it_is():
    subjects = find_subjects(scene((10, 10, 30, 24)), scene((150, 120, 170, 134)))
    np.testing.assert_allclose(subjects.boxes, [(10, 10, 31, 25), (150, 120, 171, 135)], atol=4)


def test_the_measures_tell_kinds_of_change_apart_wherever_they_happen():
    def measures(x, y):
        box = np.array([x, y, x + 20, y + 12])
        edits = [[], [box], [np.add(box, [0, 30, 0, 30])], [np.add(box, [-5, -3, 5, 3])]]
        old, *new = (scene(*map(tuple, boxes)) for boxes in edits[1:] + edits[:1])
        pairs = [*((old, x) for x in new), (new[-1], old)]
        return np.stack([find_subjects(*pair).measures for pair in pairs])

    here, there = measures(15, 12), measures(150, 100)
    assert here.shape == (4, MEASURES)
    distances = np.linalg.norm(here[:, None] - there[None], axis=-1)
    assert distances.argmin(1).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (64, 64)])
def test_any_pair_gives_finite_measures_and_a_picture(shape):
    noise = np.random.default_rng(0).integers(0, 256, (2, *shape, 3), np.uint8)
    dotted = np.zeros_like(noise[0])
    dotted[:3, :3] = 255
    for pair in (noise, noise[[0, 0]], (0 * dotted, dotted)):
        subjects = find_subjects(*pair)
        assert np.isfinite(subjects.measures.astype(np.float16)).all()
        assert cut(subjects.images[0], subjects.boxes[0], 32, 64).shape == (32, 64, 3)


def test_the_picture_takes_the_shape_of_what_changed():
    grids = grids_of(24, 8)
    assert [best_grid(grids, [(0, 0, *size)]) for size in ((90, 10), (10, 90))] == [(3, 8), (8, 3)]


@pytest.fixture(scope="module")
def parts(language_model):
    settings = Settings(
        model="vlm", language_model=language_model, picture_tokens=4, width=16, max_length=5
    )
    network, rng = (
        Network(settings, len(settings.model_config.tokenizer())),
        np.random.default_rng(0),
    )
    weights = {
        k: rng.normal(0, 0.2, v.shape).astype("f") for k, v in network.template.shapes.items()
    }
    grids = np.zeros((2, *settings.features.shape), np.float16)
    proposals = rng.normal(size=(2, *settings.model_config.proposal_recipe()["shape"]))
    fixed = network.fixed(weights, fit_normaliser("none", [], grids.shape[-1]))
    return network, fixed, Inputs(grids, grids, proposals.astype(np.float16))


# Rounding a product's rows to bfloat16 magnifies a difference in their last bits.
@pytest.mark.parametrize(("matrices", "error"), [("float32", 1e-4), ("bfloat16", 0.2)])
def test_cached_decoding_of_several_captions_equals_teacher_forcing(parts, matrices, error):
    network, fixed, inputs = parts
    # As loaded, their type depends on the processor.
    pretrained = {
        name: array.astype(matrices if name == "head" or ".matrices." in name else array.dtype)
        for name, array in fixed.pretrained.items()
    }
    fixed = fixed._replace(pretrained=pretrained)
    tokens = np.random.default_rng(1).integers(1, 300, (2, 3, 5), np.int32)

    @jax.jit
    def both(fixed, inputs):
        model, encoding = network.encode(fixed, inputs)
        shared, cache = model.start(encoding, 3, 5)
        steps = (np.moveaxis(tokens, 2, 0), np.arange(5))
        stepped = jax.lax.scan(lambda c, x: model.step(shared, c, *x)[::-1], cache, steps)[1]
        return jnp.moveaxis(stepped, 0, 2), model.score(encoding, tokens).logits

    np.testing.assert_allclose(*both(fixed, inputs), atol=error)


def test_the_detectors_verdict_reaches_the_caption(parts):
    network, fixed, inputs = parts
    tokens, biases = np.full((2, 5), 9, np.int32), ([1, 1], [5, -1])
    sure, torn = (
        network.likelihood(fixed, inputs._replace(change_bias=np.float32(x)), tokens)
        for x in biases
    )
    assert sure[0] == torn[0] and sure[1] != torn[1]


def test_bfloat16_reaches_the_logits(parts):
    network, fixed, inputs = parts

    def logits(*given):
        weights, pretrained, grids = jax.tree.map(jnp.bfloat16, given)
        model = network.template.build(weights)
        context = Context(proposals=jnp.asarray(inputs.proposals), pretrained=pretrained)
        return model.score(model.encode(grids, grids, context), np.ones((2, 1, 3), int)).logits

    assert jax.eval_shape(logits, fixed.params, fixed.pretrained, inputs[0]).dtype == jnp.bfloat16


@pytest.mark.parametrize(
    "flags", [{"fine_tune": True}, {"self_critical_steps": 5}, {"picture_tokens": 7}]
)
def test_a_flag_that_cannot_work_is_named(language_model, flags):
    settings = Settings(model="vlm", language_model=language_model, **flags)
    with pytest.raises(SettingsError, match=f"--{min(flags)}"):
        settings.model_config.check_settings(settings)
