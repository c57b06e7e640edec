import pytest

from support.networks import write_untrained


@pytest.fixture(scope="session")
def starting_model(tmp_path_factory):
    return write_untrained(tmp_path_factory.mktemp("start") / "start", name="start")
