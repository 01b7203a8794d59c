import pytest

from tests.support.clouds import FakeClouds


@pytest.fixture
def clouds():
    with FakeClouds() as server:
        yield server
