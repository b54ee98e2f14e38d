import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.metrics.java import java_tokenize
from diffjax.text.tokenizer import ptb_tokenize, scoring_tokens

EXAMPLES = {
    "Don't nudge McDonald’s top-left corner!": "do n't nudge mcdonald 's top-left corner",
    'It cannot be "red", (really)...': "it can not be red -lrb- really -rrb-",
    "B&W, 1.5 cm and/or 1/2 -- 50%; etc.": "b&w 1.5 cm and/or 1/2 50 % etc.",
    "one\rtwo\x0bthree\x0cfour\u2028five\nsix": "one two three four five six",
    "": "",
    "Café ||| über": "café | | | über",
    "किताब мир": "किताब мир",
}


@pytest.mark.parametrize("text", EXAMPLES)
def test_examples(text):
    assert ptb_tokenize(text) == EXAMPLES[text].split()


def test_java_agrees_and_keeps_its_place_after_any_line_break(java):
    assert java_tokenize(list(EXAMPLES)) == list(EXAMPLES.values())


def test_unspaced_scripts_are_split_into_letters_with_their_marks():
    assert scoring_tokens("红色 cube が消えた。") == ["红", "色", "cube", "が", "消", "え", "た"]
    assert scoring_tokens("สีแดง") == ["สี", "แ", "ด", "ง"]


@given(st.text())
def test_no_token_is_empty_or_holds_a_space(text):
    assert all(token and not set(token) & set(" \t\r\n") for token in scoring_tokens(text))


def test_agreement_with_java_on_each_real_data_set(java, real_data, real_blocks):
    def read(pattern):
        return [json.loads(path.read_bytes()) for path in sorted(real_data.glob(pattern))]

    boards = [real_blocks(s, d) for s in ("train", "dev", "test") for d in ("logo", "digit")]
    data_sets = [
        [text for pairs in boards for pair in pairs for text in pair.captions],
        [t for rows in read("spot-the-diff/[tv]*.json") for r in rows for t in r["sentences"]],
        [t for rows in read("image-editing-request/*.json") for r in rows for t in r["sents"]],
        [t for texts in read("levir-cc/*.json")[0].values() for t in texts],
        [row["caption"] for row in read("clevr-change/real_captions*.json")[0]],
    ]
    for texts in data_sets:
        same = [
            " ".join(ptb_tokenize(text)) == expected
            for text, expected in zip(texts, java_tokenize(texts), strict=True)
        ]
        assert sum(same) / len(same) >= 0.995
