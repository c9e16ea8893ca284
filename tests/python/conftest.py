import pytest
from support import Daemon

import ckclient


@pytest.fixture(scope="session")
def daemon():
    with Daemon() as running:
        yield running


@pytest.fixture
def ck(daemon):
    with ckclient.connect(daemon.socket) as client:
        yield client


@pytest.fixture
def own_daemon():
    """For a test that stops or kills it, or reads its counters."""
    with Daemon() as running:
        yield running
