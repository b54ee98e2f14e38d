import gc
import gzip
import json
import logging
import math
import os
import shutil
from importlib import metadata
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from diffjax.records import Move, Pair

# Before JAX and NumPy are imported.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("JAX_NUMPY_RANK_PROMOTION", "raise")
# Idle threads of BLAS spin, and so take the core of the other worker.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")  # They slow tracing down.
# Toy programs take far longer to optimise than to run.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
if metadata.version("jaxlib").startswith("0.10."):  # XLA aborts on a flag that it does not know.
    quick = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    os.environ.setdefault("XLA_FLAGS", quick)  # They compile three times as fast.

# JAX's caches hold millions of objects, which each full collection walks through.
gc.set_threshold(50_000)

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in ("end_to_end", "releases"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real annotations, which may not be redistributed with the project."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("DIFFJAX_TEST_DATA", default))
    if not folder.is_dir():
        reason = f"no real annotations at {folder}; set DIFFJAX_TEST_DATA"
        if os.environ.get("DIFFJAX_REQUIRE_DATA") == "1":
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


@pytest.fixture(scope="session", autouse=True)
def cache_dir(tmp_path_factory):
    """One cache for all tests, so that a program compiled by one is ready for the next."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    os.environ["DIFFJAX_CACHE_DIR"] = str(folder)

    from diffjax.cli.compilation import keep_compiled_programs

    keep_compiled_programs(folder)
    return folder


@pytest.fixture(scope="session")
def shared_folder(cache_dir):
    """Has a folder filled once for all workers, each of which would otherwise train its own run."""

    def share(name, fill):
        folder = cache_dir.parent / name
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                folder.mkdir()
                fill(folder)
        return folder

    return share


@pytest.fixture(scope="class")
def four_devices():
    """Simulated on the CPU, for one test or one class. JAX forgets all that it has traced."""
    import jax
    from jax.extend.backend import clear_backends

    usual = jax.config.jax_num_cpu_devices
    clear_backends()
    jax.config.update("jax_num_cpu_devices", 4)
    yield
    clear_backends()
    jax.config.update("jax_num_cpu_devices", usual)


@pytest.fixture(scope="session")
def language_model(tmp_path_factory):
    from diffjax.workflows.diagnostics.checks.toy_language_model import write_language_model

    return str(write_language_model(tmp_path_factory.mktemp("language") / "toy"))


@pytest.fixture(autouse=True)
def _logging_as_it_was():
    """A command that is run inside the tests' process takes over the library's logger."""
    yield
    logger = logging.getLogger("diffjax")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)


@pytest.fixture
def java():
    if shutil.which("java") is None:
        pytest.skip("needs Java")


@pytest.fixture
def make_pairs():
    def make(references, **fields):
        """Each keyword gives one value for each pair."""
        return [
            Pair(str(i), Path(), Path(), tuple(texts), **{k: v[i] for k, v in fields.items()})
            for i, texts in enumerate(references)
        ]

    return make


@pytest.fixture
def real_blocks(real_data):
    """Straight from the annotations, so that these tests do not rest on the data set reader."""

    def read(split, decoration):
        with gzip.open(real_data / "blocks" / f"{split}set.json.gz", "rt") as file:
            sequences = [s for s in map(json.loads, file) if s["decoration"] == decoration]
        pairs = []
        for sequence in sequences:
            for note in (note for note in sequence["notes"] if note["type"] == "A0"):
                before, after = (sequence["states"][note[key]] for key in ("start", "finish"))
                distances = list(map(math.dist, before, after))
                places = tuple((x, z) for x, _, z in after)
                move = Move(decoration, distances.index(max(distances)), places)
                name, texts = sequence["filename"], tuple(note["notes"])
                pairs.append(Pair(f"{name}:{note['start']}", Path(), Path(), texts, name, move))
        return pairs

    return read
