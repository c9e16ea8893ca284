"""A private ckd for a benchmark."""

import contextlib
import os
import socket
import subprocess
import tempfile
import time


class PrivateDaemon:
    """The ckd of a build folder. `options` may name another cache."""

    def __init__(self, build, options=()):
        self._folder = tempfile.TemporaryDirectory(dir="/tmp")
        folder = self._folder.name
        self.socket = f"{folder}/ckd.sock"
        own = ["--socket", self.socket, "--cache-dir", folder, "--state-dir", folder]
        self._command = [build / "bin/ckd", "--config", "/dev/null", *own, *options]
        self._notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notify.bind(f"{folder}/notify")
        self._notify.settimeout(0.1)
        self._process = None

    def start(self):
        """Returns once it is ready."""
        environment = os.environ | {"NOTIFY_SOCKET": self._notify.getsockname()}
        self._process = subprocess.Popen(self._command, env=environment)
        deadline = time.monotonic() + 300
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                if b"READY=1" in self._notify.recv(4096):
                    return
        raise SystemExit("ckd did not become ready")

    def kill(self):
        self._process.kill()
        self._process.wait()

    def close(self):
        if self._process:
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(10)
            self.kill()
        self._notify.close()
        self._folder.cleanup()


@contextlib.contextmanager
def private_daemon(build, options=()):
    """Runs one, and gives its socket."""
    with contextlib.closing(PrivateDaemon(build, options)) as daemon:
        daemon.start()
        yield daemon.socket


def await_compiler(ck, timeout=300):
    """Returns once no faster kernel is on its way, and says whether any was."""
    deadline, waited = time.monotonic() + timeout, False
    while (info := ck.info()).devices[info.device].compiling:
        if time.monotonic() > deadline:
            raise SystemExit(f"ckd is still compiling after {timeout} s")
        waited = True
        time.sleep(0.02)
    return waited
