"""A sentence without a run, put together from the list of changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image

from diffjax.detection.untrained import UntrainedDetector
from diffjax.errors import DataError
from diffjax.images.pair import ImagePair
from diffjax.inference.describing.endpoint import Endpoint
from diffjax.models.detector import UNCHANGED
from diffjax.models.language.source import NAMING, pieces_of
from diffjax.pipeline import Pipeline, Request
from diffjax.records import Caption, Changes, Result, Tile
from diffjax.settings import Settings
from diffjax.text.interface import Tokenizer
from diffjax.text.no_change import says_no_change
from diffjax.text.wording import sentence_from, sentence_on_map
from diffjax.vocabulary import caption_words

_UNRELATED = "the two images seem unrelated: nothing in them matches"
_MOST_SENT = 5  # regions


@dataclass(frozen=True)
class UntrainedModel(UntrainedDetector):
    """It has neither a confidence nor a change probability, since nothing has calibrated them."""

    language_model: str = NAMING
    endpoint: Endpoint | None = None  # which takes the language model's place
    pairs_at_once = 1

    @property
    def settings(self) -> Settings:
        return Settings(model="vlm", language_model=self.language_model, align=True)

    @property
    def vocabulary(self) -> Tokenizer:
        return pieces_of(self.language_model)

    def denies_change(self, caption: Caption) -> bool:
        return not caption.changed

    def describe(self, pair: ImagePair, changes: list[Changes]) -> list[Result | DataError]:
        """A map is described once its tiles are joined."""
        return [changes[0] if pair.ground else self._described(pair, changes[0])]

    def joined(self, pair: ImagePair, tiles: Sequence[Tile[Any]]) -> Result | DataError:
        found = super().joined(pair, tiles)
        return self._described(pair, found) if isinstance(found, Changes) else found

    def _described(self, pair: ImagePair, found: Changes) -> Caption | DataError:
        measured = _measured(pair, found, None if self.endpoint else self._name)
        if not (self.endpoint and found.changed) or found.unrelated:
            return measured
        try:
            return _reworded(measured, pair, self.endpoint)
        except DataError as error:
            return error

    def _name(self, picture: Image.Image) -> str | None:
        from diffjax.inference.describing.naming import name_of  # and with it JAX

        return name_of(self.language_model, picture)


def described(pipeline: Pipeline, pair: Request, result: Result) -> Result:
    """For a person: bare changes get their measured phrases, which need no download."""
    if not (isinstance(result, Changes) and result.changed):
        return result
    try:
        caption = _measured(pipeline.matched(*pair), result, None)
    except DataError:  # An image was removed since.
        return result
    return replace(result, regions=caption.regions, sentence=caption.text)


def _measured(
    pair: ImagePair, found: Changes, name_of: Callable[[Image.Image], str | None] | None
) -> Caption:
    if not found.changed or found.unrelated:
        return _caption(found, _UNRELATED if found.unrelated else UNCHANGED)
    if pair.ground:  # The pretrained model has hardly seen things from above.
        return _caption(found, sentence_on_map(found.regions or ()))
    from diffjax.inference.describing.phrases import with_phrases

    regions = with_phrases(pair, found.regions or (), name_of)
    text = sentence_from([region.phrase for region in regions])
    return _caption(replace(found, regions=tuple(regions)), text)


def _caption(found: Changes, text: str) -> Caption:
    words = caption_words(text)
    return found.described(text, words, change_probability=None, untrained=True, wording="measured")


def _reworded(measured: Caption, pair: ImagePair, endpoint: Endpoint) -> Caption:
    """The list of changes stays ours, so an answer that denies it or adds to it is not taken."""
    from diffjax.inference.describing.phrases import views_of

    regions = list(measured.regions or ())
    sent = regions[:_MOST_SENT]
    crops = ([view.close_up() for view in views_of(pair, region)] for region in sent)
    lines = endpoint.lines(
        [(x.phrase, old, new) for x, (old, new) in zip(sent, crops, strict=True)]
    )
    if len(lines) > len(sent) or any(map(says_no_change, lines)):
        return measured
    if len(lines) == len(sent):
        regions[: len(sent)] = (replace(x, phrase=y) for x, y in zip(sent, lines, strict=True))
    text = sentence_from([*lines, *(region.phrase for region in regions[len(sent) :])])
    words = tuple(caption_words(text))
    return replace(measured, text=text, words=words, regions=tuple(regions), wording="endpoint")
