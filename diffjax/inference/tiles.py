"""The captions of a large scene's tiles, and the one caption that stands for them all."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from diffjax.detection.detector import Detection
from diffjax.detection.regions import joined_across_tiles
from diffjax.records import Box, Caption, Tile
from diffjax.text.interface import Tokenizer
from diffjax.text.ngrams import phrases_of
from diffjax.text.phrase_counts import PhraseCounts


def no_change_caption(phrase_counts: PhraseCounts, vocabulary: Tokenizer) -> Caption | None:
    """The training captions' commonest way of saying so, judged by its rarest phrase."""

    def rarity(words: list[str]) -> tuple[float, int]:
        return max(map(phrase_counts.rarity, phrases_of(words))), -len(words)

    sentences = filter(None, map(str.split, phrase_counts.unchanged))
    words = min(sentences, key=rarity, default=None)
    return Caption(vocabulary.sentence(words), tuple(words)) if words else None


def if_unchanged(found: Detection, no_change: Caption) -> Caption | None:
    """The caption of a tile that needs no decoder."""
    probability = found.change_probability
    if probability is None or probability >= 0.5 or found.regions:
        return None
    told = {name: value for name, value in found._asdict().items() if name != "change_bias"}
    return replace(no_change, confidence=round(1 - 2 * probability, 4), **told)


def caption_of_tiles(
    tiles: Mapping[Box, Caption], denies_change: Callable[[Caption], bool], aligned: bool | None
) -> Caption:
    """The caption of the surest change, with what all tiles found."""
    captions = list(tiles.values())

    def urgency(caption: Caption) -> tuple[bool, float]:
        if denies_change(caption):
            return False, caption.change_probability or 0
        return True, caption.confidence or 0

    own = tuple(Tile(box, caption) for box, caption in tiles.items())
    chief = replace(max(captions, key=urgency), attention=None, tiles=own, aligned=aligned)
    if chief.regions is None:  # without a detector
        return chief
    known = [c.change_probability for c in captions if c.change_probability is not None]
    return replace(
        chief,
        change_probability=max(known, default=None),
        unfamiliar=2 * sum(bool(c.unfamiliar) for c in captions) > len(captions),
        regions=joined_across_tiles(c.regions or () for c in captions),
    )
