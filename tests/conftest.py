import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real graphs. Tests that ask for it skip without it."""
    folder = Path(os.environ.get("BGAT_PYRO_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "planetoid").is_dir():
        pytest.skip("the real graphs are absent: set BGAT_PYRO_DATA")
    return folder
