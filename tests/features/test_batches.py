import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.features.batches import BatchPlan, ScenePlan, length_buckets, pad_tokens
from diffjax.features.normaliser import fit_normaliser, normalise


def make_plan(counts, batch_size=4, captions=3, visits=3, seed=0, grouped=True):
    """Caption n is the token n + 1, repeated a random number of times."""
    lengths = np.random.default_rng(0).geometric(0.1, sum(counts)).clip(2, 40)
    tokens = pad_tokens([[n + 1] * length for n, length in enumerate(lengths)], 40)
    sizes = {"batch_size": batch_size, "captions_per_pair": captions, "visits": visits}
    return BatchPlan(tokens, counts, **sizes, group_by_length=grouped, seed=seed), lengths


@given(st.lists(st.integers(1, 9), min_size=1, max_size=20), st.integers(1, 9), st.booleans())
def test_an_epoch_shows_every_caption_whole_and_with_its_own_pair(counts, batch_size, grouped):
    plan, lengths = make_plan(counts, batch_size, grouped=grouped)
    owners, seen = np.repeat(np.arange(len(counts)), counts), set()
    for step in range(plan.steps_per_epoch):
        pairs, tokens = plan(step)
        captions = tokens[..., 0] - 1
        assert captions.shape == (batch_size, 3)
        assert (owners[captions] == pairs[:, None]).all()
        assert ((tokens > 0).sum(-1) == lengths[captions]).all()
        seen.update(captions.ravel())
    assert len(seen) == sum(counts)


def test_a_batch_depends_on_seed_and_step_alone():
    used, fresh, other = (make_plan([9] * 30, seed=seed)[0] for seed in (0, 0, 1))
    in_order = [used(step)[1] for step in range(100)]
    np.testing.assert_array_equal(fresh(99)[1], in_order[99])
    assert not np.array_equal(other(99)[1], in_order[99])
    assert not np.array_equal(in_order[0], in_order[used.steps_per_epoch])


def test_grouping_by_length_saves_padding_with_few_shapes():
    widths = {}
    for grouped in (True, False):
        plan, _ = make_plan([9] * 300, grouped=grouped)
        widths[grouped] = [plan(step)[1].shape[-1] for step in range(plan.steps_per_epoch)]
    assert len(set(widths[True])) == 3
    assert np.mean(widths[True]) < 0.8 * np.mean(widths[False])


@pytest.mark.parametrize("kind", ["standard", "pca", "zca"])
def test_normalised_training_features_are_centred_and_scaled(kind):
    rng = np.random.default_rng(0)
    grids = (rng.normal(size=(20, 10, 10, 3)) @ [[2, 1, 0], [0, 2, 1], [0, 0, 2]] + 5).astype("f4")
    cells = normalise(fit_normaliser(kind, grids, 3), grids).reshape(-1, 3)
    covariance = np.cov(cells.T)
    np.testing.assert_allclose(cells.mean(0), 0, atol=1e-3)
    np.testing.assert_allclose(np.diag(covariance), 1, atol=0.05)
    assert (abs(covariance[0, 1]) < 0.05) == (kind != "standard")
    if kind == "zca":  # unlike PCA, it stays close to the original channels
        assert np.corrcoef(cells[:, 0], grids[..., 0].ravel())[0, 1] > 0.9


def test_a_step_shows_different_captions_as_far_as_a_pair_has_them():
    tokens = pad_tokens([[4 + i] * (1 + i % 3) for i in range(30)], 3)
    choices = {"batch_size": 5, "captions_per_pair": 3, "visits": 3, "group_by_length": True}
    plan = BatchPlan(tokens, [3] * 10, **choices, seed=0)
    drawn = np.concatenate([plan(step)[1][..., 0] for step in range(12)])
    assert all(len(set(captions)) == 3 for captions in drawn.tolist())


def test_an_epoch_of_scenes_shows_each_once_as_a_change_and_its_distractor():
    scenes = [[(4 * n, 4 * n + 1), (4 * n + 2, 4 * n + 3)] for n in range(6)]
    tokens = np.arange(48).reshape(48, 1)
    plan = ScenePlan(tokens, [2] * 24, scenes, batch_size=4, captions_per_pair=1, seed=0)
    pairs, captions = map(np.concatenate, zip(*map(plan, range(300)), strict=True))
    assert plan.steps_per_epoch == 3 and sorted(pairs[:12:2] // 4) == list(range(6))
    assert (pairs[::2] % 2 == 0).all() and (pairs[1::2] == pairs[::2] + 1).all()
    assert (captions.ravel() // 2 == pairs).all() and len(np.unique(captions)) == 48


def test_a_length_that_few_mixed_batches_fit_is_not_compiled():
    lengths = np.repeat([8, 14, 30], [1800, 900, 300])
    assert [length_buckets(lengths, n) for n in (1, 8, 40)] == [[8, 14, 30], [14, 30], [30]]
