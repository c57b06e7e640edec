import shutil

import pytest

from support.networks import write_untrained


@pytest.fixture(scope="session")
def untrained(tmp_path_factory):
    return write_untrained(tmp_path_factory.mktemp("model") / "모델 é")


@pytest.fixture
def a_copy(untrained, tmp_path):
    return shutil.copytree(untrained, tmp_path / "copy")
