import os
from pathlib import Path

import pytest
from hypothesis import settings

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
