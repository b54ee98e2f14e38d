"""What a job does with each pair: caption it, or find its changes without a run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from diffjax.detection.untrained import UntrainedDetector, decided
from diffjax.pipeline import Pipeline
from diffjax.records import Caption, Changes, Result

if TYPE_CHECKING:
    from diffjax.inference.captioner import Captioner


@dataclass(frozen=True)
class Work:
    pipeline: Pipeline
    fields: list[str]  # the results' columns in a table
    rows_at_once: int = 1
    finish: Callable[..., Result] = lambda result: result  # after the pipeline, and not remembered

    def identity(self) -> str:
        """Changes with anything but the files that could change what is remembered."""
        return repr((self.pipeline.model.identity(), self.pipeline.align, self.pipeline.tile))


def captioning(captioner: "Captioner", align: bool | None, tile: int) -> Work:
    pipeline = captioner.pipeline(align, tile, always_pads=True)
    asked = {"untrained": not captioner.is_trained, "aligned": pipeline.align}
    asked |= {"unrelated": not captioner.is_trained, "tiles": bool(tile)}
    asked |= dict.fromkeys(("not_compared", "before_not_compared"), True)
    fields = [*Caption("").to_dict(), *filter(asked.get, asked), "error"]
    return Work(pipeline, fields, 1 if tile else captioner.model.pairs_at_once)


def comparing(detector: UntrainedDetector, align: bool, tile: int) -> Work:
    """What is remembered precedes the threshold, so that trying another costs nothing."""
    pipeline, fields = Pipeline(replace(detector, threshold=0), align, tile), Changes().to_dict()
    rows = 1 if tile else detector.pairs_at_once
    return Work(pipeline, [*fields, "error"], rows, lambda x: decided(x, detector.threshold))
