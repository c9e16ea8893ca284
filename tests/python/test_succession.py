"""A daemon serves only once the one before it has exited."""

import signal
import socket

import pytest
from supervised import CURSED_ROWS, Layer, batches
from support import eventually
from test_publishing import needs_root

WAITING = "Waiting for the earlier ckd"
ACTIVATED = ["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null', "sh"]
OWN_PIDS = ["unshare", "--pid", "--kill-child", "--mount-proc"]


def takes_over(unit, release, *wrapper, **popen):
    new = unit.spawn(*wrapper, **popen)
    assert new.hear(WAITING) == []
    assert new.unheard() == []
    release()
    new.hear("READY=1")
    Layer(unit.connect()).run()


@pytest.mark.parametrize("wrapper", [[], pytest.param(OWN_PIDS, marks=needs_root)])
def test_it_waits_for_one_that_is_finishing_its_runs(emulated, wrapper):
    unit = emulated(CKD_SIMT_FAILURE="hang")
    old, ck = unit.start(), unit.connect()
    unit.failure_gate.touch()
    wait = Layer(ck).submit(CURSED_ROWS)
    eventually(lambda: batches(ck) > 0)
    old.popen.terminate()
    old.hear("STOPPING=1")
    takes_over(unit, unit.failure_gate.unlink, *wrapper)
    assert old.end() == 0
    wait()


def test_it_waits_for_one_whose_socket_is_open_but_silent(units):
    """As a killed daemon's is, while the kernel frees its memory."""
    unit = units()
    old = unit.start()
    old.popen.send_signal(signal.SIGSTOP)
    takes_over(unit, old.popen.kill)


@pytest.mark.parametrize("may_lock_beside_socket", [True, False])
def test_it_waits_under_socket_activation(units, may_lock_beside_socket):
    unit = units()
    if not may_lock_beside_socket:
        unit.socket.with_name("ckd.sock.lock").symlink_to("nowhere")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(unit.socket))
        listener.listen()
        old = unit.start(*ACTIVATED, stdin=listener)
        takes_over(unit, old.popen.terminate, *ACTIVATED, stdin=listener)
        assert old.end() == 0
