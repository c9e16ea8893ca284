"""A program that takes the daemon down twice is refused, and nothing else is."""

import os
import signal

import pytest
from supervised import CURSED_ROWS, Layer, batches
from support import eventually, refused, whole
from test_publishing import ALICE, BOB, as_user, needs_root

import ckclient

KILLS = int(os.environ.get("CKD_TEST_KILLS", "10"))
ENDINGS = {"fault": 3, "abort": -signal.SIGABRT, "hang": -signal.SIGABRT}


def quarantined():
    return refused("is quarantined: it was running at 2 faults", "CK_ERR_QUARANTINED")


def is_lost(wait):
    with pytest.raises(ckclient.Error) as caught:
        wait()
    assert caught.value.status != "CK_ERR_QUARANTINED"


def failing(emulated, failure="fault", **environment):
    if failure == "hang":
        environment["WATCHDOG_USEC"] = "200000"
    unit = emulated(CKD_SIMT_FAILURE=failure, **environment)
    unit.start()
    return unit


def let_it_fail(unit):
    """The cursed launch is at the gate, or on its way there."""
    failure = unit.environment["CKD_SIMT_FAILURE"]
    if failure == "hang":
        unit.process.hear("seems to hang in a run")
        unit.process.popen.send_signal(signal.SIGABRT)
    else:
        unit.failure_gate.unlink()
    assert unit.process.end() == ENDINGS[failure]


def launch(layer, rows):
    before = batches(layer.ck)
    wait = layer.submit(rows)
    eventually(lambda: batches(layer.ck) > before)
    return wait


def take_down(unit, **form):
    unit.failure_gate.touch()
    layer = Layer(unit.connect(), **form)
    wait = launch(layer, CURSED_ROWS)
    let_it_fail(unit)
    is_lost(wait)
    unit.start()


@pytest.fixture
def convicted(emulated):
    unit = failing(emulated)
    take_down(unit)
    take_down(unit)
    return unit


@pytest.mark.parametrize("failure", ENDINGS)
def test_two_failures_quarantine_a_program(emulated, failure):
    unit = failing(emulated, failure)
    take_down(unit)
    Layer(unit.connect()).run()
    take_down(unit)
    assert "of user" in unit.process.log
    for _ in range(2):
        ck = unit.connect()
        with quarantined():
            Layer(ck).run(CURSED_ROWS)
        Layer(ck, seed=1).run()
        unit.restart()


@pytest.mark.parametrize(
    ("failure", "devices"), [("fault", "d"), ("abort", "d"), ("hang", "d"), ("abort", "dd")]
)
def test_a_bystander_is_not_quarantined(emulated, failure, devices):
    """On a second device, the bystander's launch is only slow to fail: the first aborts."""
    unit = failing(emulated, failure, CKD_SIMT_DEVICES=devices)
    other = len(devices) - 1
    for is_first_round in True, False:
        unit.failure_gate.touch()
        guilty, bystander = Layer(unit.connect(device=0)), Layer(unit.connect(device=other), 1)
        waits = [launch(guilty, CURSED_ROWS)]
        rows = CURSED_ROWS if other else 3
        waits.append(launch(bystander, rows) if is_first_round else bystander.submit(rows))
        let_it_fail(unit)
        for wait in waits:
            is_lost(wait)
        suspects = unit.start().log.count("was running at the last fault")
        assert suspects == (2 if is_first_round else 0)
    with quarantined():
        Layer(unit.connect()).run()
    Layer(unit.connect(), 1).run()


def test_a_suspect_shares_batches_again_after_its_probation(emulated):
    unit = failing(emulated)
    take_down(unit, reproducible=False)
    layer = Layer(unit.connect(), reproducible=False)

    def batches_for_eight_runs():
        before = batches(layer.ck)
        unit.process.popen.send_signal(signal.SIGSTOP)
        os.waitpid(unit.process.popen.pid, os.WUNTRACED)
        waits = [layer.submit() for _ in range(8)]
        unit.process.popen.send_signal(signal.SIGCONT)
        for wait in waits:
            wait()
        return batches(layer.ck) - before

    assert [batches_for_eight_runs() for _ in range(3)] == [8, 8, 1]


@needs_root
def test_one_user_cannot_have_a_program_refused_to_another(emulated):
    unit = failing(emulated)
    Layer(unit.connect()).program.publish("shared", readers="all")

    def opened(ck):
        return Layer(ck, program=ck.open("shared"))

    for _ in range(2):
        as_user(unit, ALICE, [], lambda ck: is_lost(opened(ck).submit(CURSED_ROWS)))
        assert unit.process.end() == ENDINGS["fault"]
        unit.start()

    def is_refused(ck):
        with quarantined():
            opened(ck).run()

    as_user(unit, ALICE, [], is_refused)
    as_user(unit, BOB, [], lambda ck: opened(ck).run())
    opened(unit.connect()).run()


@pytest.mark.parametrize(
    ("number", "count"), [(signal.SIGKILL, KILLS), (signal.SIGABRT, 3), (signal.SIGSEGV, 3)]
)
def test_an_operators_signals_quarantine_nothing(emulated, number, count):
    """Each finds the same program alone on the device."""
    unit = failing(emulated)
    unit.failure_gate.touch()
    for _ in range(count):
        layer = Layer(unit.connect())
        wait = launch(layer, CURSED_ROWS)
        assert unit.process.end(number) != 0
        is_lost(wait)
        assert "program" not in unit.start().log
    Layer(unit.connect()).run()


def test_removing_the_record_lifts_it(convicted):
    layer = Layer(convicted.connect())
    with refused(f"when an operator removes {convicted.state}/faults$", "CK_ERR_QUARANTINED"):
        layer.run()
    (convicted.state / "faults").unlink()
    layer.run()
    take_down(convicted)
    Layer(convicted.connect()).run()
    take_down(convicted)
    with quarantined():
        Layer(convicted.connect()).run()


def test_other_devices_lift_it(convicted):
    convicted.environment["CKD_SIMT_DEVICES"] = "dd"
    convicted.restart()
    Layer(convicted.connect()).run()


def test_a_damaged_record_is_dropped(convicted):
    record = convicted.state / "faults"
    record.write_bytes(record.read_bytes()[:16] + b"\xff" * 40000)
    convicted.restart()
    Layer(convicted.connect()).run()


def test_a_kernel_whose_check_faults_is_given_up(emulated):
    unit = failing(emulated, CKD_SIMT_FAIL_KERNEL="gemm_hopper")
    a = whole(192, 192, dtype="float16")
    for _ in range(2):
        unit.compile_gate.touch()
        unit.connect().gemm(a, a)
        unit.compile_gate.unlink()
        assert unit.process.end() == ENDINGS["fault"]
        assert "program" not in unit.start().log
    ck = unit.connect()
    ck.gemm(a, a)
    eventually(lambda: "is quarantined" in unit.process.log)
    ck.gemm(a, a)
    assert "general" in ck.info().last_kernel
