"""One writer at a time for a file of results or labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from diffjax.errors import RunError


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """The lock lies beside the real file, so it also holds against a symbolic link to that."""
    real = path.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(real.with_name(f".{real.name}.lock"), timeout=0).acquire()
    except Timeout:
        raise RunError(
            f"Another job or `diffjax review` is writing {path}. Wait for it, or stop it."
        ) from None
    with held:
        yield
