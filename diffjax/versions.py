"""Versions of other packages that cannot work together, which a user's environment may hold."""

import contextlib
import re
from collections.abc import Iterator
from importlib import metadata

from diffjax.errors import DiffjaxError

# A package from this version on, breaks another within these versions; and what to install.
_CLASHES = (
    ("jax", "0.12.2", "flax", "0", "0.12.12", "jax<0.12.2"),
    ("jax", "0.10", "optax", "0.2.7", "0.2.7", "optax>=0.2.8"),
    ("protobuf", "7", "tensorflow-datasets", "0", "4.9.9", "tensorflow-datasets>=4.9.10"),
)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def require_compatible(package: str) -> None:
    """Refuses what the installed version of `package` is known to break."""
    for name, since, other, first, last, remedy in _CLASHES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            ours, theirs = metadata.version(name), metadata.version(other)
            is_broken = _numbers(first) <= _numbers(theirs) <= _numbers(last)
            if name == package and _numbers(ours) >= _numbers(since) and is_broken:
                raise DiffjaxError(
                    f"{other} {theirs} does not work with {name} {ours}. "
                    f"Run: pip install '{remedy}'"
                )


@contextlib.contextmanager
def explaining_failed_imports() -> Iterator[None]:
    """Only after a failure, so that work without a model, such as scoring, is never refused."""
    try:
        yield
    except (ImportError, AttributeError):
        require_compatible("jax")
        raise
