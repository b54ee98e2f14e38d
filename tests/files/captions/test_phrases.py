import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.files.captions.phrases import PhraseMatcher, phrase_of

PLACES = "top;left;top left"


@pytest.mark.parametrize(
    ("vocabulary", "caption", "held"),
    [
        (PLACES, "a dent at the top left", "top left"),
        (PLACES, "At the TOP-LEFT, and (left).", "top left;left"),
        (PLACES, "the top and the top", "top"),
        (PLACES, "a laptop, leftover", ""),
        ("spur;spurious copper", "spurious copper", "spurious copper"),
        ("a b;b c d", "a b c d", "b c d"),
        ("3;5;3.5;-5", "from 3.5 to -5.", "3.5;-5"),
        ("a;b", "it left zone A.", "a"),
        ("pin_hole", "the pin hole's edge", "pin hole"),
        ("Straße;ouest;café", "STRASSE à l'ouest, cafe\u0301", "straße;ouest;café"),
        ("左;上;左上;A1", "左上にＡ１の傷。", "左上;a1"),
        ("कम;कमरा", "कमरा बदला", "कमरा"),
    ],
)
def test_phrases_are_whole_words_and_the_longest_wins(vocabulary, caption, held):
    matcher = PhraseMatcher(map(phrase_of, vocabulary.split(";")))
    assert matcher.find(caption) == {phrase_of(text) for text in held.split(";") if text}


PHRASES = st.lists(
    st.sampled_from(["top", "left", "stop", "été", "左", "7"]), min_size=1, max_size=3
)


@given(st.lists(PHRASES.map(" ".join), min_size=1, max_size=8), st.data())
def test_a_caption_holds_just_the_phrases_it_was_made_of(vocabulary, data):
    stated = data.draw(st.lists(st.sampled_from(vocabulary), max_size=4))
    joint = data.draw(st.sampled_from([" and ", ", then ", ". Also: "]))
    written = data.draw(st.sampled_from([str, str.upper, str.title]))
    matcher = PhraseMatcher(map(phrase_of, vocabulary))
    assert matcher.find(written(joint.join(stated))) == set(map(phrase_of, stated))


@given(st.text(max_size=30))
def test_any_text_holds_itself_if_it_has_a_word(text):
    assert PhraseMatcher([phrase_of(text)]).find(text) == {phrase_of(text)} - {()}
