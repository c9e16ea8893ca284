"""The watchdog's pings come while the daemon makes progress, however slowly, and only then."""

import signal
import threading

import numpy as np
from supervised import CURSED_ROWS, PATIENCE, Layer, batches
from support import eventually, whole

WATCHED = {"WATCHDOG_USEC": "100000"}
PINGS = 12  # three periods


def pings_go_on(process):
    process.unheard()
    for _ in range(PINGS):
        process.hear("WATCHDOG=1")


def huge_product(ck, depth):
    """Zero strides make much work of little memory."""
    one = ck.array(np.ones(1, np.float32))
    left, right = np.broadcast_to(one, (CURSED_ROWS, depth)), np.broadcast_to(one, (depth, 256))
    b = ck.builder(reproducible=True)
    b.output("y", b.gemm(b.input("a", "float32", left.shape), b.input("b", "float32", right.shape)))
    return b.build().bind(a=left, b=right)


def test_an_idle_daemon_pings(units):
    pings_go_on(units(**WATCHED).start())


def test_there_are_no_pings_unless_they_are_asked_for(units):
    process = units(**WATCHED, WATCHDOG_PID="1").start()
    process.popen.terminate()
    assert process.hear("STOPPING=1") == []


def test_a_hung_device_stops_the_pings_until_it_recovers(emulated):
    unit = emulated(CKD_SIMT_FAILURE="hang", CKD_SIMT_DEVICES="dd", **WATCHED)
    process = unit.start()
    hanging, healthy = Layer(unit.connect(device=0)), Layer(unit.connect(device=1))
    unit.failure_gate.touch()
    wait = hanging.submit(CURSED_ROWS)
    process.hear("Emulated GPU 0 seems to hang in a run")
    for _ in range(20):
        healthy.run()
    assert "WATCHDOG=1" not in process.unheard()
    unit.failure_gate.unlink()
    wait()
    pings_go_on(process)

    assert process.end(signal.SIGABRT) == -signal.SIGABRT
    assert "program" not in unit.start().log


def test_without_a_supervisor_the_daemon_ends_a_hang_itself(emulated):
    unit = emulated(CKD_SIMT_FAILURE="hang", WATCHDOG_USEC="2000000")
    process = unit.spawn("env", "--unset=NOTIFY_SOCKET")
    unit.failure_gate.touch()
    Layer(unit.connect(wait=PATIENCE)).submit(CURSED_ROWS)
    assert process.end() == 3
    assert "is lost, so ckd exits: it hangs" in process.log
    assert "was running at the last fault" in unit.start().log


def test_a_hang_outside_any_run_stops_the_pings(emulated):
    unit = emulated(CKD_SIMT_FAILURE="hang", CKD_SIMT_FAIL_KERNEL="gemm_hopper", **WATCHED)
    process = unit.start()
    unit.failure_gate.touch()
    unit.compile_gate.touch()
    unit.connect().gemm(*[whole(192, 192, dtype="float16")] * 2)
    process.unheard()
    unit.compile_gate.unlink()
    process.hear("seems to hang in a call to the driver")


def test_a_costly_run_may_take_long(emulated):
    unit = emulated(CKD_SIMT_FAILURE="hang", **WATCHED)
    process, ck = unit.start(), unit.connect()
    unit.failure_gate.touch()
    huge_product(ck, 1 << 16).submit()
    eventually(lambda: batches(ck) > 0)
    pings_go_on(process)
    process.end(signal.SIGKILL)


def test_a_long_run_on_the_cpu_does_not_stop_the_pings(units):
    unit = units("--cpu-run-cost", "none", **WATCHED)
    process, ck = unit.start(), unit.connect()
    huge_product(ck, 1 << 22).submit()
    eventually(lambda: batches(ck) > 0)
    pings_go_on(process)
    process.end(signal.SIGKILL)


def test_a_long_compile_does_not_stop_the_pings(emulated):
    unit = emulated(**WATCHED)
    process, ck = unit.start(), unit.connect()
    unit.compile_gate.touch()
    sums = threading.Thread(target=lambda: ck.cumsum(whole(8)))
    sums.start()
    eventually(lambda: unit.compiles > 0)
    pings_go_on(process)
    unit.compile_gate.unlink()
    sums.join()
