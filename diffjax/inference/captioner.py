"""A model as users hold it: images in, captions out."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from diffjax.datasets.python_inputs import image_pairs
from diffjax.errors import SettingsError
from diffjax.inference.trained import TrainedModel
from diffjax.inference.untrained import UntrainedModel
from diffjax.pipeline import Pipeline
from diffjax.records import Caption
from diffjax.settings import Settings
from diffjax.text.interface import Tokenizer


class Captioner:
    """`diffjax.load` makes one."""

    def __init__(self, model: TrainedModel | UntrainedModel, recipe: Any = None):
        """The `recipe` is a function and its arguments, which load it again in another process."""
        self.model, self._recipe = model, recipe

    def __reduce__(self) -> Any:
        return self._recipe or (Captioner, (self.model,))

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        """Columns with `before` and `after` -> the same, with a job's; a step for Ray Data."""
        pairs = zip(batch["before"], batch["after"], strict=True)
        # Hugging Face's tables hold an image as its bytes or its path.
        images = ([x["bytes"] or x["path"] if isinstance(x, dict) else x for x in y] for y in pairs)
        rows = [
            found.to_dict() if isinstance(found, Caption) else {"error": str(found)}
            for found in self.pipeline(always_pads=True).results(images)
        ]
        names = [*Caption("").to_dict(), "error"]
        columns = {f"input_{name}" if name in names else name: batch[name] for name in batch}
        for name in names:
            cells = (row.get(name) for row in rows)
            columns[name] = [json.dumps(x) if isinstance(x, list) else x for x in cells]
        return columns

    @property
    def settings(self) -> Settings:
        return self.model.settings

    @property
    def vocabulary(self) -> Tokenizer:
        return self.model.vocabulary

    @property
    def is_trained(self) -> bool:
        return isinstance(self.model, TrainedModel)

    def pipeline(
        self,
        align: bool | None = None,
        tile: int = 0,
        ignore: Any = (),
        *,
        attention: bool = False,
        always_pads: bool = False,
    ) -> Pipeline:
        """`align` is by default as in training. Only a trained model has attention, or pads."""
        model = self.model
        if isinstance(model, TrainedModel):
            model = replace(model, attention=attention, always_pads=always_pads)
        return Pipeline(model, self.settings.align if align is None else align, tile, ignore)

    def caption(
        self,
        before: Any,
        after: Any,
        *,
        attention: bool = False,
        align: bool | None = None,
        tile: int = 0,
        ignore: Any = (),
    ) -> Caption:
        """Describes the change between two paths, PIL images, arrays or files' bytes.

        `align` registers them first; by default, as in training. With `tile`, tiles of so many
        pixels are described one by one, as a map larger than those of training is without it.
        `ignore` is a box of the after image, a mask, or a list of them.
        """
        (caption,) = self.pipeline(align, tile, ignore, attention=attention)([(before, after)])
        return caption.with_images(before, after, self.model.spec.levels)

    def caption_many(
        self,
        pairs: Any,
        *,
        attention: bool = False,
        align: bool | None = None,
        tile: int = 0,
        ignore: Any = (),
    ) -> Iterator[Caption]:
        """Of (before, after) pairs, or what `train` takes; lazily, and in batches."""
        return self.pipeline(align, tile, ignore, attention=attention)(image_pairs(pairs))

    def caption_each(
        self, before: Any, after: Any, most: int, *, align: bool | None = None, ignore: Any = ()
    ) -> list[Caption]:
        """A sentence for each of several changes, the likeliest first, and none twice."""
        if not (isinstance(self.model, TrainedModel) and self.settings.proposer):
            raise SettingsError("This model writes one sentence a pair; a ddla run writes several.")
        return self.model.describe_each(self.pipeline(align).matched(before, after, ignore), most)

    def doubts(self, caption: Caption) -> list[str]:
        """Reasons not to trust it, by name. Only a paper's model can contradict the verdict."""
        denies_change = self.model.denies_change(caption)
        holds = {
            "unaligned": caption.aligned is False and not caption.unrelated,
            "unfamiliar": caption.unfamiliar,
            "missed_change": caption.changed and denies_change,
            "false_alarm": not (caption.changed or denies_change),
            "reversed": caption.reversed and not denies_change,
        }
        return [name for name, is_so in holds.items() if is_so]
