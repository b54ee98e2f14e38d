"""Where diffjax keeps what it can make or fetch again."""

import os
from pathlib import Path


def cache_root(cache_dir: Path | str | None = None) -> Path:
    """Where features, compiled programs and SPICE's jars are kept between runs."""
    if chosen := cache_dir or os.environ.get("DIFFJAX_CACHE_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "diffjax"
