import os

import pytest


@pytest.fixture(scope="session")
def application():
    if not os.environ.get("SLICER"):
        pytest.skip("SLICER does not name the launcher of a 3D Slicer")
