"""What the daemon does when its compiler is slow, or is killed."""

import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from supervised import Layer
from support import check, eventually, refused, whole

import ckclient

X, A = whole(8), whole(192, 192, dtype=np.float16)


def compilers(unit):
    found = set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parent = int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
        if parent == unit.process.popen.pid:
            found.add(int(stat.parent.name))
    return found


def kill_a_compiler(unit):
    """The compile gate is closed."""
    eventually(lambda: unit.compiles > 0)
    os.kill(compilers(unit).pop(), signal.SIGKILL)


@pytest.fixture
def held(emulated):
    """A daemon whose compiles wait at the gate, and threads for the calls that wait for them."""
    unit = emulated("--pending-compiles", "1")
    unit.start()
    unit.compile_gate.touch()
    with ThreadPoolExecutor() as threads:
        yield unit, threads
        unit.compile_gate.unlink(missing_ok=True)


def test_a_general_kernel_is_built_again_for_the_next_program(held):
    unit, threads = held
    ck = unit.connect()
    first = threads.submit(ck.cumsum, X)
    kill_a_compiler(unit)
    unit.compile_gate.unlink()
    with refused("died of signal 9", "CK_ERR_SYSTEM"):
        first.result()
    check(ck.cumsum(X), np.cumsum(X))


def test_a_specialised_kernel_is_built_again_later(held):
    unit, _ = held
    ck = unit.connect()
    ck.gemm(A, A)
    kill_a_compiler(unit)
    unit.compile_gate.unlink()
    eventually(lambda: "died of signal 9" in unit.process.log)

    def is_specialised():
        ck.gemm(A, A)
        eventually(lambda: ck.info().devices[0].compiling == 0)
        return "hopper" in ck.info().last_kernel

    eventually(is_specialised)


def test_a_compiler_killed_at_the_start_leaves_the_fast_path(emulated):
    unit = emulated()
    with sqlite3.connect(unit.cache / "kernels.sqlite") as cache:
        cache.execute("DELETE FROM kernels WHERE used = 1")
    unit.compile_gate.touch()
    process = unit.spawn()
    kill_a_compiler(unit)
    unit.compile_gate.unlink()
    process.hear("READY=1")
    assert not unit.connect().info().devices[0].warning


def test_past_the_limit_only_programs_that_need_the_compiler_are_refused(held):
    unit, threads = held
    first = threads.submit(unit.connect().cumsum, X)
    eventually(lambda: unit.compiles > 0)
    ck = unit.connect()
    with refused("past the limit pending-compiles of 1 kernels", "CK_ERR_LIMIT"):
        ck.softmax(X)
    Layer(ck).run()
    unit.compile_gate.unlink()
    check(first.result(), np.cumsum(X))
    np.testing.assert_allclose(ck.softmax(X).sum(), 1, rtol=1e-5)


def test_stopping_does_not_wait_for_the_compiler(held):
    unit, threads = held
    waiting = threads.submit(unit.connect().cumsum, X)
    eventually(lambda: unit.compiles > 0)
    running = compilers(unit)
    assert unit.process.end(signal.SIGTERM) == 0
    assert not any(Path(f"/proc/{pid}").exists() for pid in running)
    with pytest.raises(ckclient.Error, match="daemon"):
        waiting.result()
