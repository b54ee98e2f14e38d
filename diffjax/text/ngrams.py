"""The phrases that CIDEr compares."""

from collections import Counter
from collections.abc import Sequence

ORDERS = 4  # of up to so many words
LENGTH_SIGMA = 6.0

Words = Sequence[str]


def phrases_of(words: Words, orders: Sequence[int] = range(1, ORDERS + 1)) -> Counter[str]:
    return Counter(
        " ".join(words[start : start + order])
        for order in orders
        for start in range(len(words) - order + 1)
    )
