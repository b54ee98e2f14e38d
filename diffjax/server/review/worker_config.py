"""Which model makes the suggestions, and how it reads images."""

import hashlib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from diffjax.features.spec import FeatureSpec
from diffjax.images.tiling import checked_tile
from diffjax.inference.describing.endpoint import Endpoint
from diffjax.runs import RunFolder
from diffjax.runs.stored_settings import stored_settings
from diffjax.settings import Settings


@dataclass(frozen=True)
class WorkerConfig:
    """Without a `workdir`, the worker finds changes as `diffjax.changes` does."""

    workdir: Path | None = None
    name: str = ""
    trust_code: bool = False
    bands: str = ""
    value_range: str = ""
    align: bool | None = None
    tile: int = 0
    weights: str = ""
    endpoint: Endpoint | None = None  # which words those changes

    def settings(self) -> Settings:
        if self.workdir:
            run = RunFolder(self.workdir)
            return stored_settings(run, trust_code=self.trust_code, needs_data=False)
        return Settings(bands=self.bands, value_range=self.value_range, align=True)

    def fits_levels(self) -> bool:
        """Whether the model reads images as any `bands` and `value_range` ask."""
        own = self.settings()
        return self.bands in ("", own.bands) and self.value_range in ("", own.value_range)

    def reading(self) -> tuple[FeatureSpec, bool]:
        """How images are read, and whether they are aligned."""
        settings = self.settings()
        align = settings.align if self.align is None else self.align
        settings.features.require_pictures(align or checked_tile(self.tile))
        return settings.features, align

    def identity(self) -> str:
        """Changes with anything that could change a suggestion."""
        files = sorted(self.workdir.glob("[!.]*")) if self.workdir else []
        stamps = [(path.name, path.stat().st_mtime_ns) for path in files]
        return hashlib.sha256(
            ascii((self, stamps, metadata.version("diffjax"))).encode()
        ).hexdigest()
