"""Connecting, signals, threads and fork."""

import contextlib
import multiprocessing
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import check, refused, whole

import ckclient

X = whole(4, 4)
FORK = multiprocessing.get_context("fork")

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_info_and_the_socket_from_the_environment(daemon, monkeypatch):
    monkeypatch.setenv("CKD_SOCKET", str(daemon.socket))
    with ckclient.connect() as ck:
        info = ck.info()
    assert (info.pid, info.socket) == (daemon.process.pid, str(daemon.socket))
    assert info.version == ckclient.__version__
    assert info.devices[info.device].backend == "cpu"


def test_failures_to_connect(daemon):
    with refused("absent.sock", "CK_ERR_CONNECT"):
        ckclient.connect(daemon.socket.with_name("absent.sock"))
    with refused("device 7"):
        ckclient.connect(daemon.socket, device=7)
    with daemon.stopped(), refused("within 10 ms", "CK_ERR_CONNECT"):
        ckclient.connect(daemon.socket, timeout=0.01)


def test_the_daemon_dies(own_daemon):
    with ckclient.connect(own_daemon.socket, reconnect=0) as ck:
        shared = ck.array(X)
        ck.gemm(X, X)
        own_daemon.process.kill()
        own_daemon.process.wait()
        with refused("lost the daemon", "CK_ERR_DISCONNECTED"):
            ck.gemm(X, X)
        check(shared, X)


@contextlib.contextmanager
def signals_within(function, *actions):
    """Runs each action from a signal handler, once `function` is the innermost Python frame."""
    pending = list(actions)

    def handle(_, frame):
        if pending and frame.f_code.co_name == function:
            pending.pop(0)()

    previous = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert not pending


def ctrl_c():
    raise KeyboardInterrupt


@pytest.fixture
def warm(own_daemon):
    """Has its program already, so that a call gets as far as waiting for the run."""
    with ckclient.connect(own_daemon.socket) as ck:
        ck.gemm(X, X)
        yield ck


def test_ctrl_c_ends_a_wait_and_nothing_is_written_later(own_daemon, warm):
    out = X.copy()
    with own_daemon.stopped(), signals_within("gemm", ctrl_c), pytest.raises(KeyboardInterrupt):
        warm.gemm(X, X, out=out)
    check(warm.gemm(X, 2 * X), 2 * X @ X)
    check(out, X)


def test_ctrl_c_is_held_while_a_shared_array_may_be_written(own_daemon, warm):
    out = warm.zeros((4, 4))
    with own_daemon.stopped():
        with signals_within("gemm", ctrl_c, own_daemon.resume), pytest.raises(KeyboardInterrupt):
            warm.gemm(X, X, out=out)
        check(out, X @ X)


def test_a_second_ctrl_c_is_not_held(own_daemon, warm):
    out = warm.zeros((4, 4))
    with (
        own_daemon.stopped(),
        signals_within("gemm", ctrl_c, ctrl_c),
        pytest.raises(KeyboardInterrupt),
    ):
        warm.gemm(X, X, out=out)
    check(warm.gemm(X, 2 * X), 2 * X @ X)


def test_a_handler_may_close_the_client_and_the_call_still_ends(own_daemon, warm):
    with own_daemon.stopped(), signals_within("gemm", warm.close, own_daemon.resume):
        check(warm.gemm(X, X), X @ X)


def test_ctrl_c_ends_connecting(daemon):
    path = daemon.socket.with_name("silent.sock")
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor(1) as pool:
        listener.bind(str(path))
        listener.listen()

        def interrupt():
            peer, _ = listener.accept()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return peer

        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        accepted = pool.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            ckclient.connect(path, timeout=None)
        signal.signal(signal.SIGINT, previous)
        accepted.result().close()


def test_other_threads_run_during_a_wait(own_daemon, warm):
    # With no forced switches, this thread goes on only once the other gives up the GIL.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    results = []
    thread = threading.Thread(target=lambda: results.append(warm.gemm(X, X)))
    try:
        with own_daemon.stopped():
            thread.start()
            assert sys._current_frames()[thread.ident].f_code.co_name == "gemm"
    finally:
        sys.setswitchinterval(interval)
        thread.join()
    check(results[0], X @ X)


def multiply_often(ck, w, seed):
    for step in range(40):
        x = whole(1 + (seed * 37 + step * 501) % 3000, 4, seed=seed)
        check(ck.gemm(x, w), x @ X)


def test_threads_share_a_client(ck):
    w = ck.constant(X)
    with ThreadPoolExecutor(20) as pool:
        assert len(list(pool.map(lambda seed: multiply_often(ck, w, seed), range(20)))) == 20


def test_fork_after_first_use(ck):
    w, on_device, shared = ck.constant(X), ck.array(X, memory="device"), ck.array(X)
    ck.gemm(X, w)

    def child(seed):
        multiply_often(ck, w, seed)
        with refused("forked", "CK_ERR_LOST"):
            ck.gemm(X, on_device)
        check(ck.gemm(shared, ck.array(X)), X @ X)
        ck.close()

    children = [FORK.Process(target=child, args=(seed,)) for seed in (1, 2)]
    for each in children:
        each.start()
    multiply_often(ck, w, 3)
    for each in children:
        each.join()
        assert each.exitcode == 0
    check(ck.gemm(X, on_device), X @ X)


def test_processes_share_a_constant_and_its_batches(own_daemon):
    weights, x = whole(1024, 1024), whole(1024)
    want, count = x @ weights, 4
    barrier = FORK.Barrier(count + 1, timeout=120)

    def worker():
        with ckclient.connect(own_daemon.socket) as ck:
            w = ck.constant(weights)
            barrier.wait()
            barrier.wait()
            for _ in range(100):
                check(ck.gemm(x, w), want)

    workers = [FORK.Process(target=worker) for _ in range(count)]
    for each in workers:
        each.start()
    with ckclient.connect(own_daemon.socket) as observer:
        barrier.wait()
        assert observer.info().devices[0].constant_bytes == weights.nbytes
        barrier.wait()
        for each in workers:
            each.join()
            assert each.exitcode == 0
        device = observer.info().devices[0]
    assert device.batches < device.runs == 100 * count
