"""The metrics that take long enough to be a choice."""

from dataclasses import dataclass
from pathlib import Path

from diffjax.metrics.spice import spice_classpath

SLOW_METRICS = ("meteor", "spice")


@dataclass(frozen=True)
class SlowMetrics:
    """Missing jars are refused here, and not after hours of training."""

    meteor: bool = False
    spice: bool = False
    spice_jars: Path | str | None = None

    def __post_init__(self) -> None:
        if self.spice:
            spice_classpath(self.jars)

    @property
    def jars(self) -> Path | None:
        return Path(self.spice_jars).expanduser().absolute() if self.spice_jars else None

    @property
    def names(self) -> list[str]:
        return [name for name in SLOW_METRICS if getattr(self, name)]
