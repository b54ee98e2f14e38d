"""Whether a caption's confidence and its probability of a change can be trusted."""

from collections.abc import Sequence

import numpy as np

from diffjax.metrics.statistics import Counts, mean_counts
from diffjax.records import Caption


def confidence_auc(captions: Sequence[Caption], right: Sequence[bool | None]) -> float | None:
    """The chance that a right caption is surer than a wrong one; a tie counts half."""
    judged = [(c.confidence, is_right) for c, is_right in zip(captions, right, strict=True)]
    good, bad = (
        np.sort([sure for sure, is_right in judged if sure is not None and is_right is wanted])
        for wanted in (True, False)
    )
    if not len(good) or not len(bad):
        return None
    below = np.searchsorted(bad, good, "left") + np.searchsorted(bad, good, "right")
    return float(below.mean() / 2 / len(bad))


def confidence_counts(
    captions: Sequence[Caption], unchanged: Sequence[bool], cider: np.ndarray | None
) -> Counts:
    """`cider` holds the counts of the changed pairs' CIDEr."""
    errors = [
        None if caption.change_probability is None else (caption.change_probability + calm - 1) ** 2
        for caption, calm in zip(captions, unchanged, strict=True)
    ]
    counts = {
        "brier": mean_counts(errors),
        "unfamiliar": mean_counts([caption.unfamiliar for caption in captions]),
    }
    if cider is not None and all(caption.confidence is not None for caption in captions):
        scored = np.flatnonzero(cider[:, 1]).tolist()
        ranked = sorted(scored, key=lambda i: -(captions[i].confidence or 0))
        is_sure = np.isin(np.arange(len(captions)), ranked[: len(ranked) // 2])[:, None]
        counts |= {"confident_cider": cider * is_sure, "doubtful_cider": cider * ~is_sure}
    return counts
