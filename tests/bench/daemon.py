"""A private ckd for a benchmark."""

import contextlib
import os
import socket
import subprocess
import tempfile
import time


@contextlib.contextmanager
def private_daemon(build, options=()):
    """Runs the ckd of a build folder, and gives its socket. `options` may name another cache."""
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify,
    ):
        notify.bind(f"{folder}/notify")
        notify.settimeout(0.1)
        own = ["--socket", f"{folder}/ckd.sock", "--cache-dir", folder, "--state-dir", folder]
        daemon = subprocess.Popen(
            [build / "bin/ckd", "--config", "/dev/null", *own, *options],
            env=os.environ | {"NOTIFY_SOCKET": f"{folder}/notify"},
        )
        try:
            _await_ready(daemon, notify)
            yield f"{folder}/ckd.sock"
        finally:
            daemon.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                daemon.wait(10)
            daemon.kill()
            daemon.wait()


def _await_ready(daemon, notify):
    deadline = time.monotonic() + 300
    while daemon.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(TimeoutError):
            if b"READY=1" in notify.recv(4096):
                return
    raise SystemExit("ckd did not become ready")


def await_compiler(ck, timeout=300):
    """Returns once no faster kernel is on its way, and says whether any was."""
    deadline, waited = time.monotonic() + timeout, False
    while (info := ck.info()).devices[info.device].compiling:
        if time.monotonic() > deadline:
            raise SystemExit(f"ckd is still compiling after {timeout} s")
        waited = True
        time.sleep(0.02)
    return waited
