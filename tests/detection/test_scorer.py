import numpy as np

from diffjax.detection.fitting import fit_scorers
from diffjax.detection.scorer import logits_of
from diffjax.features.normaliser import fit_normaliser


def test_each_group_of_channels_has_members_that_see_only_it():
    random, normaliser = np.random.default_rng(0), fit_normaliser("none", [], 10)
    before = random.normal(size=(64, 3, 3, 10)).astype(np.float32)
    changed, after = np.arange(64) % 2 == 0, before.copy()
    after[changed, ..., 6:] *= -1
    weights = fit_scorers(lambda i: (before[i], after[i]), changed, normaliser, 0, groups=(6, 4))

    def opinion(group, after):
        own = {k: v for k, v in weights.items() if k.partition(".")[0].endswith(group)}
        return np.asarray(logits_of(own, normaliser, before, after)[1])

    np.testing.assert_array_equal(opinion("1", after) > 0, changed)
    np.testing.assert_array_equal(opinion("0", after), opinion("0", before))
