import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.text.spelling import Spelling
from diffjax.vocabulary import caption_words, sentence_of


def learned(*texts):
    words = [caption_words(text) for text in texts]
    return Spelling.count(zip(texts, words, strict=True), {word for own in words for word in own})


@pytest.mark.parametrize(
    "text",
    [
        "The BMW moved 3.5 m, to bay #12.",
        "人々が公園に集まった。",
        "Die Straße ist jetzt gesperrt!",
        "McDonald’s sign isn't there; 50% is gone",
        "¿Dónde está el camión?",
    ],
)
def test_a_caption_comes_back_as_it_was_written(text):
    assert learned(text, "Another Thing").write(caption_words(text)) == text


def test_a_new_sentence_takes_each_words_usual_form():
    spelling = learned("The BMW left bay #12.", "A van took the place of the BMW, at bay #7.")
    assert (
        spelling.write(caption_words("a van left the bmw bay #7")) == "A van left the BMW bay #7."
    )


@given(
    st.lists(st.sampled_from(caption_words("the BMW's van, (red) isn't at #12 人々")), min_size=1)
)
def test_spelling_adds_and_loses_no_letter(words):
    written = learned("The BMW's van, (red) isn't at #12.", "人々").write(words)
    assert [c for c in written.lower() if c.isalnum()] == [
        c for c in sentence_of(words) if c.isalnum()
    ]
