import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

import ckclient

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("CKD_TEST_BUILD", ROOT / "build"))


class Daemon:
    """A private ckd on the cpu backend, or on the emulator if it is given a GPU to pose as."""

    def __init__(self, target=None, *options, **environment):
        self._target, self._options, self._environment = target, options, environment

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="ckd-python-", dir="/tmp")
        self.folder = Path(self._folder.name)
        self.socket = self.folder / "ckd.sock"
        self.start()
        return self

    def start(self):
        address = self.folder / "notify"
        options = ["--backend", "hip" if self._target else "cpu", "--socket", self.socket]
        options += ["--config", "/dev/null"]
        options += ["--cache-dir", self.folder, "--state-dir", self.folder, *self._options]
        posing = {"CKD_PLATFORM": "simt", "CKD_SIMT_TARGET": self._target} if self._target else {}
        # An hour: the emulator, a sanitizer or a loaded machine could pass for a hung GPU.
        watching = {"NOTIFY_SOCKET": str(address), "WATCHDOG_USEC": "3600000000"}
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
            notify.bind(str(address))
            notify.settimeout(300)
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", BUILD / "bin/ckd", *options],
                env=os.environ | watching | posing | self._environment,
            )
            while b"READY=1" not in notify.recv(4096):
                pass
        address.unlink()

    @contextlib.contextmanager
    def killed(self):
        """It starts again afterwards, with the same folder."""
        self.process.kill()
        self.process.wait()
        yield
        self.start()

    def __exit__(self, *_):
        killed_by_the_test = self.process.returncode is not None
        self.process.terminate()
        status = self.process.wait()
        self._folder.cleanup()
        assert killed_by_the_test or status == 0

    @contextlib.contextmanager
    def stopped(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.resume()

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


def whole(*shape, dtype=np.float32, seed=0):
    """Small whole numbers, which every type holds and sums exactly."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def exact(value):
    return np.asarray(value).astype(np.float64)


def check(got, want, dtype=np.float32):
    assert got.dtype == dtype
    np.testing.assert_array_equal(exact(got), exact(want), strict=True)


@contextlib.contextmanager
def refused(says, status="CK_ERR_INVALID"):
    with pytest.raises(ckclient.Error, match=says) as caught:
        yield
    assert caught.value.status == status


def eventually(condition):
    """The daemon releases things in its own time."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        os.sched_yield()
