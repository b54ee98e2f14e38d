import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Before JAX is imported.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")
os.environ.setdefault("JAX_NUMPY_RANK_PROMOTION", "raise")
# Toy programs take far longer to optimise than to run.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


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

    from diffjax.workflows.caches import keep_compiled_programs

    keep_compiled_programs(folder)
    return folder


@pytest.fixture(autouse=True)
def _logging_as_it_was():
    """A command that is run inside the tests' process takes over the library's logger."""
    yield
    logger = logging.getLogger("diffjax")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)
