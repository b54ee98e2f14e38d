import numpy as np

from diffjax.inference.decoding.forecast import Forecast, layout_of
from diffjax.records import Region
from diffjax.text.phrase_counts import PhraseCounts

BOXES = {
    "a house stands at the top left": (5, 5, 15, 15),
    "a house stands at the bottom right": (70, 70, 15, 15),
    "many houses stand all over the field": (5, 5, 80, 80),
}
SENTENCES = [tuple(text.split()) for text in BOXES]
SECRET = ("the", "vault", "opens", "at", "nine")


def parts_of(box, random):
    """A summary that says nothing, and the layout."""
    return [*random.normal(size=(4, 6)), layout_of([Region(box, 1)], (0, 0, 90, 90))]


def fitted():
    random, captions = np.random.default_rng(0), [[words] for words in SENTENCES] * 30
    captions[0] = [SENTENCES[0], SECRET]
    rows = [parts_of(box, random) for box in list(BOXES.values()) * 30]
    parts = [np.stack(part) for part in zip(*rows, strict=True)]
    return Forecast.fit(PhraseCounts.count(captions, ()).shareable(), parts, captions)


def test_amounts_and_places_follow_what_was_detected():
    forecast, random = fitted(), np.random.default_rng(1)
    samples = [SENTENCES[0]] * 9 + SENTENCES[1:]
    for words, box in zip(SENTENCES, BOXES.values(), strict=True):
        assert samples[forecast.best(samples, parts := parts_of(box, random))] == words
        assert (forecast.chances(parts)["many"] > 0.5) == ("many" in words)


def test_it_knows_no_word_of_a_single_pair():
    assert "vault" not in fitted().chances(parts_of((5, 5, 15, 15), np.random.default_rng(1)))
