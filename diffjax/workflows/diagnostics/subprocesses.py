"""`diffjax train` as a user runs it, in a process of its own. No JAX here."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from diffjax.errors import RunError

_SECONDS_BETWEEN_LOOKS = 0.02


def train_apart(
    workdir: Path,
    flags: Mapping[str, Any],
    kill_when: Callable[[], bool] = lambda: False,
    environment: Mapping[str, str] | None = None,
) -> None:
    """Returns when the command has ended, or has been killed without warning."""
    command = [sys.executable, "-m", "diffjax", "train", f"--workdir={workdir}"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        variables = {**os.environ, **(environment or {})}
        with subprocess.Popen(command, env=variables, stdout=log, stderr=log) as process:
            try:
                while process.poll() is None and not kill_when():
                    time.sleep(_SECONDS_BETWEEN_LOOKS)
                status = process.poll()
            finally:
                process.kill()
        if status:
            log.seek(0)
            last_words = "".join(log.readlines()[-5:]).strip()
            raise RunError(f"diffjax train ended with status {status}:\n{last_words}")
