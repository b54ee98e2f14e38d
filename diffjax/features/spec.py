"""Everything but the weights that decides an image's features. No JAX here."""

import contextlib
import hashlib
import inspect
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from diffjax.backbones.catalog import BACKBONES
from diffjax.backbones.interface import Backbone
from diffjax.errors import SettingsError
from diffjax.images import Levels, image_size, level_warnings
from diffjax.images.pair import ImagePair
from diffjax.images.reading import read_pair
from diffjax.options import Values, values_of
from diffjax.records import ImageRef


@dataclass(frozen=True)
class FeatureSpec:
    backbone: Backbone
    image_height: int
    image_width: int
    pool: int = 0  # if set, adaptive average pooling to pool x pool cells
    levels: Levels = Levels()  # noqa: RUF009 (it is frozen)

    @property
    def size(self) -> tuple[int, int]:
        """The height and width that the backbone is given."""
        unit = self.backbone.size_multiple
        height, width = (max(1, round(x / unit)) for x in (self.image_height, self.image_width))
        return height * unit, width * unit

    @property
    def shape(self) -> tuple[int, int, int]:
        rows, columns, channels = self.backbone.shape(*self.size)
        return self.pool or rows, self.pool or columns, channels

    @property
    def grid(self) -> tuple[int, int]:
        return self.shape[:2]

    @property
    def channels(self) -> int:
        return self.shape[2]

    @property
    def bytes_per_image(self) -> int:
        """In the cache, which holds half precision."""
        return 2 * math.prod(self.shape)

    def read(self, source: Any) -> np.ndarray:
        return self.backbone.read(source, self.size, self.levels)

    def problems(self, inputs: Iterable[ImageRef]) -> dict[ImageRef, str]:
        return self.backbone.problems(inputs, self.levels)

    def warnings(self, inputs: Sequence[ImageRef]) -> list[str]:
        return level_warnings(inputs, self.levels) if self.backbone.reads_pictures else []

    def picture(self, source: Any) -> Image.Image:
        return self.backbone.picture(source, self.levels)

    def require_pictures(self, are_needed: object) -> None:
        if are_needed and not self.backbone.reads_pictures:
            raise SettingsError(
                "--align, --tile and --ignore need images, and this backbone reads none."
            )

    def read_pair(self, before: Any, after: Any) -> ImagePair:
        return read_pair(before, after, self.levels, self.backbone.picture)

    def size_of(self, source: ImageRef) -> tuple[int, int]:
        """The width and height of its picture."""
        return image_size(source) if self.backbone.reads_pictures else self.picture(source).size

    def example_file(self, source: Any) -> tuple[str, bytes]:
        """The ending and the content of a file that is read as `source` is."""
        is_plain = self.backbone.reads_pictures and self.levels == Levels()
        if isinstance(source, Path) and not is_plain:
            return source.suffix, source.read_bytes()
        content = io.BytesIO()
        self.picture(source).save(content, "PNG", compress_level=1)
        return ".png", content.getvalue()

    def description(self) -> Values:
        """As config.json and the cache record it."""
        backbone, name = self.backbone, BACKBONES.name_of(self.backbone)
        values = {"backbone": name, **values_of(backbone)}
        values |= dict(zip(("image_height", "image_width"), self.size, strict=True))
        values |= {"pool": self.pool, **values_of(self.levels)}
        values |= {"mean": backbone.mean, "deviation": backbone.deviation}
        values["resample"] = backbone.resample.name.lower()
        if name not in BACKBONES.built_in:
            # Its author may edit it between two runs. A notebook has no source to read.
            with contextlib.suppress(OSError, TypeError):
                source = inspect.getsource(inspect.getmodule(backbone.apply))  # type: ignore[arg-type]
                values["source_sha256"] = hashlib.sha256(source.encode()).hexdigest()
        return values
