"""The parts of `diffjax check`. Each returns rows with a `name`, `passed` and `detail`."""

from typing import Any

Row = dict[str, Any]


def failure(name: str, error: Exception) -> Row:
    return {"name": name, "passed": False, "detail": f"{type(error).__name__}: {error}"[:1000]}
