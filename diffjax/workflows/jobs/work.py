"""What a job does with each pair: caption it, or find its changes without a run."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

from diffjax.detection.changes import Comparer, Comparison
from diffjax.devices import usable_devices
from diffjax.errors import DataError
from diffjax.features.canvas import Window
from diffjax.features.pair_batches import pairs_at_once
from diffjax.features.scenes import Framing, Scene
from diffjax.features.tiling import Memory, Tiling
from diffjax.images import image_key
from diffjax.inference.captioner import Captioner
from diffjax.inference.tiles import caption_of_tiles
from diffjax.reports.answers import (
    FIELDS,
    LATER_FIELDS,
    Verdict,
    caption_of,
    caption_values,
    count_of_regions,
    facts_of,
    region_values,
    regions_of_values,
)

Result = dict[str, Any]
MemoryOf = Callable[[Any], Memory]

_READERS = 4  # each holds two whole photographs


class Work(Protocol):
    framing: Framing
    fields: list[str]  # the results' columns in a table
    rows_at_once: int
    score_name: str  # what a `Verdict`'s score is

    def identity(self) -> str:
        """Changes with anything but the images that could change a finding."""

    def findings(self, pairs: Sequence[Any], memory_of: MemoryOf) -> Iterator[Result]:
        """What is remembered of each pair, or its `error`. Neither depends on the other pairs."""

    def result(self, finding: Result) -> Result:
        """With `regions`, and for a tiled scene with the `tiles` that they are made of."""

    def verdict(self, result: Result) -> Verdict:
        """Of a pair or a tile."""


class Captioning:
    score_name = "change probability"

    def __init__(self, captioner: Captioner, framing: Framing):
        self._captioner, self.framing = captioner, framing
        asked = ["aligned"] * framing.align + ["tiles"] * bool(framing.tile)
        self.fields = [*FIELDS, *asked, "error", *LATER_FIELDS]
        self.fields += ["untrained"] * (not captioner.is_trained)
        batch = pairs_at_once(captioner.settings.features) * len(usable_devices())
        self.rows_at_once = batch if captioner.is_trained and not framing.tile else 1

    def identity(self) -> str:
        framing = self.framing
        return repr((self._captioner.identity(), framing.align, framing.tile, framing.ground_size))

    def findings(self, pairs: Sequence[Any], memory_of: MemoryOf) -> Iterator[Result]:
        with ThreadPoolExecutor(_READERS) as pool:
            scenes = list(pool.map(functools.partial(_or_error, self.framing.scene), pairs))
        whole = [scene for scene in scenes if isinstance(scene, Scene)]
        captions = self._captioner.caption_scenes(whole, always_full=True)
        for pair, scene in zip(pairs, scenes, strict=True):
            if isinstance(scene, Tiling):
                yield _or_error(self._of_tiles, scene, memory_of(pair))
            else:
                yield caption_values(next(captions)) if isinstance(scene, Scene) else scene

    def _of_tiles(self, tiling: Tiling, memory: Memory) -> Result:
        def examine(windows: Iterator[Window]) -> Iterator[Result]:
            scenes = map(self.framing.tile_scene, windows)
            return map(caption_values, self._captioner.caption_scenes(scenes))

        tiles = {box: caption_of(x) for box, x in tiling.examined(examine, memory).items()}
        denies_change = self._captioner.denies_change
        return caption_values(caption_of_tiles(tiles, denies_change, tiling.canvas.aligned))

    def result(self, finding: Result) -> Result:
        return finding

    def verdict(self, result: Result) -> Verdict:
        caption = caption_of(result)
        is_stated, probability = (
            not self._captioner.denies_change(caption),
            caption.change_probability,
        )
        is_changed = is_stated or (probability or 0) > 0.5
        return Verdict(is_changed, probability, caption.text, facts_of(caption), is_stated)


class Comparing:
    """Its findings precede the threshold, so that trying another costs nothing."""

    score_name, rows_at_once = "score", 1

    def __init__(self, comparer: Comparer):
        self._comparer, self.framing = comparer, comparer.framing
        asked = ["aligned"] * self.framing.align
        # Not `changed`, which training would take for a person's label.
        self.fields = ["score", "flagged", "method", "regions", *asked, "error"]

    def identity(self) -> str:
        weights = Path(self._comparer.weights).expanduser()
        digest = image_key(weights) if weights.is_file() else self._comparer.weights
        return repr(
            ("changes", digest, self.framing.spec.levels, self.framing.align, self.framing.tile)
        )

    def findings(self, pairs: Sequence[Any], memory_of: MemoryOf) -> Iterator[Result]:
        return (_or_error(self._finding, pair, memory_of(pair)) for pair in pairs)

    def _finding(self, pair: Any, memory: Memory) -> Result:
        def examine(windows: Iterator[Window]) -> Iterator[Result]:
            for found in self._comparer.compared(windows):
                yield found._asdict() | {"regions": region_values(found.regions)}

        canvas = self.framing.canvas(*pair)
        tiles = self._comparer.tiling(canvas).examined(examine, memory)
        return {"tiles": list(tiles.values()), "aligned": canvas.aligned}

    def result(self, finding: Result) -> Result:
        def values(some: list[Comparison]) -> Result:
            found = self._comparer.summed_up(some, None)
            return {
                "score": found.score,
                "flagged": bool(found.regions),
                "method": max(some, key=lambda tile: tile.score).method,
                "regions": region_values(found.regions),
            }

        tiles = [
            Comparison(tile["score"], regions_of_values(tile["regions"]), tile["method"])
            for tile in finding["tiles"]
        ]
        own = [values([tile]) for tile in tiles if self._comparer.counted(tile)]
        return values(tiles) | {"aligned": finding["aligned"], "tiles": own}

    def verdict(self, result: Result) -> Verdict:
        facts = [f"score {result['score']:.2f}", f"compared by {result['method']}"]
        headline = count_of_regions(len(result["regions"]))
        return Verdict(result["flagged"], result["score"], headline, facts)


def _or_error(step: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return step(*arguments)
    except DataError as error:
        return {"error": str(error)}


def results_of(captioner: Captioner, framing: Framing, pairs: Sequence[Any]) -> Iterator[Result]:
    """Each pair's values, or its `error`. Neither depends on the pairs around it."""
    work = Captioning(captioner, framing)
    for first in range(0, len(pairs), work.rows_at_once):
        yield from work.findings(pairs[first : first + work.rows_at_once], lambda _: {})
