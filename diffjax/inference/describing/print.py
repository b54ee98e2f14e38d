"""The words that are printed in a part of an image, as RapidOCR reads them."""

import functools
import re
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from diffjax.images.boxes import overlap
from diffjax.images.geometry import clipped
from diffjax.images.layers import Layer
from diffjax.records import Box

_LEAST_CERTAINTY, SURE = 0.8, 0.98
_LEAST_LINE, _MOST_LINE, _READ_LINE = 12, 48, 24  # pixels
_LONGEST_SIDE = 1280
_OF_WORD = 0.4  # the share of a word, or of the box, that must lie in the other
_IDEOGRAPHS = "\u2e80-\u9fff\uff00-\uffef"
_WORD = re.compile(f"[{_IDEOGRAPHS}]|[^\\s{_IDEOGRAPHS}]+")
_SHAPES = re.compile("[\u25a0-\u27bf]")  # as which it reads a check box or an icon
_one_at_a_time = threading.Lock()


class Word(NamedTuple):
    text: str
    box: Box
    line: int
    certainty: float  # of its line


@functools.cache
def _reader() -> Any:
    from rapidocr import RapidOCR

    # Its models come in its package. By default, it would enlarge every crop to 736 pixels.
    options = {"Global.log_level": "critical", "Global.use_cls": False, "Det.limit_type": "max"}
    return RapidOCR(params=options | {"Global.return_word_box": True})


def words_near(image: Layer, box: Box) -> list[Word]:
    """In the box and a few words to either side, in the order of reading."""
    line = min(max(box[3], _LEAST_LINE), _MOST_LINE)
    around = box[0] - 8 * line, box[1] - line * 0.7, box[2] + 16 * line, box[3] + line * 1.4
    view = left, top, width, height = clipped(around, image.size)
    zoom = min(max(1, _READ_LINE / line), _LONGEST_SIDE / max(width, height))
    if min(size := (round(width * zoom), round(height * zoom))) < _LEAST_LINE / 2:
        return []
    with _one_at_a_time:
        found = _reader()(np.asarray(image.read(view, size)[0])[..., ::-1].copy())
    if not getattr(found, "txts", None):
        return []
    words = []
    lines = zip(found.txts, found.scores, found.word_results, strict=False)
    for number, (text, certainty, pieces) in enumerate(lines):
        if certainty >= (_LEAST_CERTAINTY if len(text) > 2 else SURE) and any(
            map(str.isalnum, text)
        ):
            for word, corners in _words_in(text, pieces):
                points = corners / zoom + np.array([[left, top]])
                box = *points.min(0), *np.ptp(points, axis=0)
                words.append(Word(word, box, number, certainty))
    return words


def _words_in(line: str, pieces: Any) -> Iterator[tuple[str, np.ndarray]]:
    """With their corners. The recogniser's pieces also end wherever letters stand far apart."""
    corners = [own for text, _, own in pieces if own is not None for _ in text.replace(" ", "")]
    first = 0
    for word in _WORD.findall(line):
        own, first = corners[first : first + len(word)], first + len(word)
        if own and (letters := _SHAPES.sub("", word)):
            yield letters, np.concatenate(own)


def within(words: list[Word], box: Box) -> list[Word]:
    """A word's box is roomy, so what counts is its middle."""

    def is_within(word: Box) -> bool:
        middle = word[0], word[1] + word[3] / 4, word[2], word[3] / 2
        return overlap(middle, box) > _OF_WORD * min(middle[2] * middle[3], box[2] * box[3])

    found = [word for word in words if is_within(word.box)]
    return found if any(map(str.isalnum, text_of(found))) else []  # A stroke alone is no print.


def text_of(words: list[Word]) -> str:
    return re.sub(f"(?<=[{_IDEOGRAPHS}]) (?=[{_IDEOGRAPHS}])", "", " ".join(x.text for x in words))
