import contextlib
import shutil
import signal

import pytest
from supervised import EMULATED, Unit
from support import BUILD, Daemon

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


@pytest.fixture(scope="session")
def warm_cache(tmp_path_factory):
    """With the general kernels, whose checks would take most of each test's time."""
    if not (BUILD / "lib/ckd/ckd-simt.so").exists():
        pytest.skip("the emulated GPU was not built")
    with Unit(**EMULATED) as unit:
        assert unit.start().end(signal.SIGTERM) == 0
        return shutil.copytree(unit.cache, tmp_path_factory.mktemp("warm") / "cache")


@pytest.fixture
def units(monkeypatch):
    """Makes units, whose clients do not wait for a daemon that has gone."""
    monkeypatch.setenv("CKD_RECONNECT", "0")
    with contextlib.ExitStack() as stack:
        yield lambda *options, **environment: stack.enter_context(Unit(*options, **environment))


@pytest.fixture
def emulated(units, warm_cache):
    def make(*options, **environment):
        unit = units("--tune-after", "never", *options, **EMULATED, **environment)
        shutil.copytree(warm_cache, unit.cache)
        return unit

    return make
