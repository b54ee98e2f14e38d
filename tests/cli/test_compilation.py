import os
import subprocess
import sys

import pytest

from diffjax.cli import compilation

_PROGRAM = """
import pathlib, sys, warnings, jax
from diffjax.cli.compilation import keep_compiled_programs
keep_compiled_programs(sys.argv[1])
square = jax.jit(lambda x: x * x)
square(2)
(file,) = pathlib.Path(sys.argv[1]).rglob("*-cache")
size = file.stat().st_size
file.write_bytes(file.read_bytes()[: size // 2])
jax.clear_caches()
assert square(3) == 9 and file.stat().st_size > 0.9 * size
warnings.warn("another matter")
"""


@pytest.mark.slow
def test_a_program_that_was_cut_short_is_replaced_without_a_warning(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", _PROGRAM, tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "another matter" in done.stderr and "compilation cache" not in done.stderr


def test_the_programs_that_were_used_longest_ago_make_room(tmp_path):
    for name, used in (("a", 4), ("b", 1), ("c", 3), ("d", 2)):
        with (tmp_path / f"{name}-cache").open("wb") as file:
            file.truncate(compilation._MOST_BYTES * 2 // 5)  # sparse
        os.utime(tmp_path / f"{name}-cache", (used, 0))
    compilation._trim(tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {"a-cache", "c-cache"}
