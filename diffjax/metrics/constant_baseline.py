"""The constant baseline: the best that one sentence can do without seeing any image."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from diffjax.metrics.cider import CiderReferences
from diffjax.records import Pair
from diffjax.text.tokenizer import scoring_tokens

# Samples of these sizes keep the search to a few seconds on a data set of any size.
TRAINING_PAIRS = 4000
VALIDATION_WORDS = 25_000
CANDIDATES = 150


def best_constant_caption(train: Sequence[Pair], val: Sequence[Pair]) -> str:
    """Of the commonest training captions, the one with the highest CIDEr on `val`."""
    candidates = _commonest_captions(_shuffled(train)[:TRAINING_PAIRS])
    # CIDEr is 0 for every caption on a single pair.
    judges = _first_references(_shuffled(val if len(val) > 1 else train))
    totals = dict(zip(candidates, CiderReferences(judges).totals(candidates), strict=True))
    return max(totals, key=totals.__getitem__, default="")


def _shuffled(pairs: Sequence[Pair]) -> list[Pair]:
    """Data sets come sorted by change type or by sequence, so their first pairs are no sample."""
    return random.Random(0).sample(list(pairs), len(pairs))


def _first_references(pairs: Sequence[Pair]) -> list[tuple[str, ...]]:
    references, words = [], 0
    for pair in pairs:
        references.append(pair.captions)
        words += 1 + sum(len(scoring_tokens(caption)) for caption in pair.captions)
        if words > VALIDATION_WORDS and len(references) > 1:
            break
    return references


def _commonest_captions(pairs: Sequence[Pair]) -> list[str]:
    """By count, and among equal counts by how common their word pairs are."""
    written = {text: tuple(scoring_tokens(text)) for pair in pairs for text in pair.captions}
    counts = Counter(written[text] for pair in pairs for text in pair.captions if written[text])
    bigrams = Counter(bigram for words in counts for bigram in pairwise(words))

    def commonness(words: tuple[str, ...]) -> tuple[int, float]:
        return counts[words], sum(bigrams[bigram] for bigram in set(pairwise(words))) / len(words)

    spelling = {words: " ".join(text.split()) for text, words in written.items()}
    return [spelling[words] for words in sorted(counts, key=commonness, reverse=True)[:CANDIDATES]]
