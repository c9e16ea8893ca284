"""A private ckd that a test supervises as systemd would, and programs that simt can make fail."""

import contextlib
import os
import queue
import signal
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from support import BUILD, check, whole

import ckclient

PATIENCE = 120  # seconds
# A launch over this many rows fails. So would a daemon's batch of that number, so it is large.
CURSED_ROWS = 4099
EMULATED = {"CKD_PLATFORM": "simt", "CKD_SIMT_FAIL_WORD": str(CURSED_ROWS)}


class Process:
    """One life of a daemon, with its log and its notifications."""

    def __init__(self, command, environment, folder, **popen):
        handle, log = tempfile.mkstemp(dir=folder, prefix="log-")
        self._log, self._messages = Path(log), queue.SimpleQueue()
        self._notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notify.bind(f"{log}.notify")
        environment = os.environ | environment | {"NOTIFY_SOCKET": f"{log}.notify"}
        self.popen = subprocess.Popen(command, env=environment, stderr=handle, **popen)
        os.close(handle)
        self._listener = threading.Thread(target=self._listen)
        self._listener.start()

    def _listen(self):
        while message := self._notify.recv(4096):
            self._messages.put(message.decode())

    @property
    def log(self):
        return self._log.read_text()

    def hear(self, text):
        """Gives the notifications before the next one that contains `text`."""
        earlier = []
        while text not in (message := self._messages.get(timeout=PATIENCE)):
            earlier.append(message)
        return earlier

    def unheard(self):
        return [self._messages.get() for _ in range(self._messages.qsize())]

    def end(self, number=None):
        """Sends a signal, if one is given, and gives the exit status."""
        if number:
            self.popen.send_signal(number)
        return self.popen.wait(PATIENCE)

    def close(self):
        self.end(signal.SIGKILL)
        self._notify.shutdown(socket.SHUT_RD)
        self._listener.join()
        self._notify.close()
        print(self.log)


class Unit(contextlib.ExitStack):
    """Folders and settings that successive daemons share. `process` is the latest."""

    def __init__(self, *options, **environment):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.socket, self.options = self.folder / "ckd.sock", options
        self.cache, self.state = self.folder / "cache", self.folder / "state"
        self.failure_gate, self.compile_gate = self.folder / "failure", self.folder / "compile"
        self.environment = environment | {
            "CKD_SIMT_FAILURE_GATE": str(self.failure_gate),
            "CKD_SIMT_COMPILE_GATE": str(self.compile_gate),
            "CKD_SIMT_COMPILE_LOG": str(self.folder / "compiles"),
        }
        (self.folder / "compiles").touch()

    def spawn(self, *wrapper, **popen):
        backend = "hip" if "CKD_PLATFORM" in self.environment else "cpu"
        command = ["setpriv", "--pdeathsig", "KILL", "prlimit", "--core=0", *wrapper]
        command += [BUILD / "bin/ckd", "--config", "/dev/null", "--backend", backend]
        command += ["--socket", self.socket, "--cache-dir", self.cache, "--state-dir", self.state]
        self.process = Process([*command, *self.options], self.environment, self.folder, **popen)
        self.callback(self.process.close)
        return self.process

    def start(self, *wrapper, **popen):
        self.spawn(*wrapper, **popen).hear("READY=1")
        return self.process

    def restart(self):
        self.process.end(signal.SIGKILL)
        return self.start()

    @contextlib.contextmanager
    def restarting(self):
        """Replaces each daemon that ends during the block. Gives the list of their statuses."""
        statuses, done = [], threading.Event()

        def supervise():
            while not done.wait(0.01):
                if (status := self.process.popen.poll()) is not None:
                    statuses.append(status)
                    self.start()

        with ThreadPoolExecutor() as threads:
            supervisor = threads.submit(supervise)
            try:
                yield statuses
            finally:
                done.set()
                supervisor.result()

    @contextlib.contextmanager
    def paused(self):
        self.process.popen.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.popen.pid, os.WUNTRACED)
        yield
        self.process.popen.send_signal(signal.SIGCONT)

    def connect(self, **options):
        return self.enter_context(ckclient.connect(self.socket, **options))

    @property
    def compiles(self):
        """How many have begun, over all starts."""
        return (self.folder / "compiles").read_text().count("\n")


class Layer:
    """Equal seeds give the same program. A reproducible one starts no compile, but runs alone."""

    def __init__(self, ck, seed=0, program=None, reproducible=True):
        self.ck, self.weights, self.program = ck, whole(8, 4, seed=seed), program
        if not program:
            b = ck.builder(reproducible=reproducible)
            x = b.input("x", "float32", [b.size("rows", CURSED_ROWS), 8])
            b.output("y", b.gemm(x, self.weights))
            self.program = b.build()

    def submit(self, rows=3):
        """Gives a function that waits for the run, and checks it."""
        run = self.program.bind(x=self.ck.array(whole(rows, 8)))
        ticket = run.submit()
        return lambda: check(np.asarray(run.wait(ticket)["y"]), whole(rows, 8) @ self.weights)

    def run(self, rows=3):
        self.submit(rows)()


def batches(ck):
    """That have been launched."""
    return sum(device.batches for device in ck.info().devices)
