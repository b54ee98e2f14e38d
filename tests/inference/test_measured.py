"""Captions without a run."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import diffjax
from diffjax.errors import SettingsError
from diffjax.inference.describing.colours import name_of
from diffjax.inference.describing.naming import with_article
from diffjax.text.wording import sentence_from
from experiments.finding_changes import pairs_of
from tests.cases import CASES
from tests.detection.test_photographs import photograph, with_ball

SENTENCES = {
    "price": '"$89.50" became "$98.50"',
    "comma": '"$15.99" became "$15,99"',
    "clock": '"14:02:11" became "14:07:48"',
    "label": '"Export" became "Download"',
    "button-colour": 'the "Export" button turned from blue to green',
    "text-colour": '"Prices exclude tax." turned from black to red',
    "row-added": 'a row was added: "#1099 Lavender $42.00 Paid"',
    "row-removed": 'a row was removed: "#1045 Ferns $72.00 Paid"',
    "button-removed": 'the "Print" button was removed from the bottom left',
    "link-added": '"Offers" was added at the top',
    "button-moved": 'the "Print" button moved 400 pixels to the right',
    "frame-gone": 'the frame around "tulip" turned from grey to white',
    "ticked": 'something beside "Open only" turned from white to blue',
    "two-edits": '"Shears" became "Scissors"; "$120.00" became "$12.00"',
    "half-a-pixel": "no change",
}


def edited(name):
    return [CASES / f"edited-pages/images/{name}_{side}.png" for side in ("before", "after")]


@pytest.fixture
def captioner(tmp_path):
    """Its language model is an empty folder, so that any use of one fails."""
    return diffjax.load(language_model=tmp_path)


@pytest.mark.parametrize("name", SENTENCES)
def test_an_edit_of_a_page_is_told_from_measurements(captioner, name):
    caption = captioner.caption(*edited(name))
    assert (caption.text, caption.wording, caption.untrained) == (SENTENCES[name], "measured", True)
    assert "; ".join(region.phrase for region in caption.regions) == caption.text * caption.changed


def test_swapping_the_images_reverses_the_sentence(captioner):
    texts = [
        captioner.caption(*edited(name)[::-1]).text
        for name in ("price", "row-added", "button-moved")
    ]
    assert texts == [
        '"$98.50" became "$89.50"',
        'a row was removed: "#1099 Lavender $42.00 Paid"',
        'the "Print" button moved 400 pixels to the left',
    ]


def sign(text, place=(20, 20), size=32):
    image = Image.new("RGB", (400, 300), "ivory")
    ImageDraw.Draw(image).text(place, text, "navy", ImageFont.load_default(size))
    return image


def test_print_that_moved_or_shrank_is_not_said_to_be_other_print(captioner):
    assert (
        captioner.caption(sign("Garden"), sign("Garden", size=22)).text == '"Garden" became smaller'
    )
    moved = captioner.caption(sign("Garden"), sign("Garden", (200, 220), 28))
    assert [x.kind for x in moved.regions] == ["moved"] and moved.text.startswith('"Garden" moved')


def test_a_veil_is_a_colour_and_a_flat_shape_is_something(captioner):
    veil = [CASES / f"a-veil-taken-for-exposure/{side}.png" for side in ("before", "after")]
    assert captioner.caption(*veil).text == "much of the page turned from white to grey"
    assert (
        captioner.caption(sign(""), with_ball(sign(""), 330, 240)).text
        == "something was added at the bottom right"
    )


def test_many_changes_are_listed_and_then_counted():
    sentence = sentence_from([f'"{number}" became "{number + 1}"' for number in range(40)])
    assert sentence.startswith('"0" became "1"; "1" became') and len(sentence.split()) <= 60
    assert sentence.endswith('"16" became "17"; and 23 more changes')


@pytest.mark.parametrize(
    "colour", ["black", "white", "grey", "red", "orange", "yellow", "green", "blue", "pink"]
)
def test_colours_have_their_names(colour):
    assert name_of(np.asarray(Image.new("RGB", (1, 1), colour))[0, 0]) == colour


def test_only_a_short_name_is_taken_from_the_language_model():
    answers = "Teddy bear.", "An apple", "Houses.", "Glass.", "The number of people is 100.", "****"
    assert list(map(with_article, answers)) == [
        "a teddy bear",
        "an apple",
        "a group of houses",
        "a glass",
        None,
        None,
    ]


def test_an_unsure_language_model_leaves_it_at_something(language_model):
    after = photograph(noise=1)
    after.paste(photograph(5, (70, 70), 0.5), (20, 20))
    assert (
        diffjax.load(language_model=language_model)
        .caption(photograph(), after)
        .text.startswith("something ")
    )


def test_decoding_needs_a_run():
    with pytest.raises(SettingsError, match="--beam_size needs a trained run"):
        diffjax.load(beam_size=3)


@pytest.mark.slow
def test_the_command_says_nothing_but_the_sentence():
    command = [sys.executable, "-m", "diffjax", "caption", *edited("price")]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stdout.strip(), done.stderr) == (SENTENCES["price"], "")


@pytest.mark.slow
def test_a_real_thing_is_named(real_data):
    tasks = {x.cells["id"]: x for x in pairs_of(str(real_data / "moved-camera/pairs.csv"), "val")}
    assert diffjax.load().caption(*tasks["castle_13"].images).text.startswith("a horse was added")
