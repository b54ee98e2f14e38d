import pytest

from diffjax.vocabulary import END, START, UNKNOWN, Vocabulary, caption_words, sentence_of


@pytest.mark.parametrize(
    "text", ["move mcdonald's block", "it doesn't move", "红色方块消失了", "куб исчез", "घन गायब है"]
)
def test_a_caption_survives_the_round_trip(text):
    vocabulary = Vocabulary.count([caption_words(text)], 1, 100)
    assert sentence_of(vocabulary.decode(vocabulary.encode(caption_words(text)))) == text


def test_rare_words_are_unknown_and_decoding_stops_at_the_end():
    vocabulary = Vocabulary.count([["a", "b"], ["a"]], 2, 100)
    assert vocabulary.encode(["a", "b", "<end>"]) == [START, 4, UNKNOWN, UNKNOWN, END]
    assert vocabulary.decode([4, END, 4]) == ["a"]
