import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans and anatomies, which is not part of the repository."""
    folder = os.environ.get("BAPL_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("BAPL_TEST_DATA does not name the folder of real scans")
    return Path(folder).resolve()
