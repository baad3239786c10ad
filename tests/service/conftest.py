import itertools

import pytest

from tests.service.support import Server

_numbers = itertools.count()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all the tests that do not stop it. None of them may make it log a failure."""
    with Server(tmp_path_factory.mktemp("data")) as running:
        yield running
        assert running.stop() == 0
    assert not [line for line in running.log if " INFO " not in line]


@pytest.fixture
def name():
    """A stream name that no other test has."""
    return f"stream-{next(_numbers)}"
