"""A program that takes the daemon down twice is refused, and nothing else is."""

import contextlib
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from ckctl import ckctl
from supervised import CURSED_ROWS, PATIENCE, Layer, batches
from support import BUILD, eventually, refused, whole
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
    (listed,) = ckctl(unit, "status", "--json")["quarantined"]
    assert (listed["uid"], listed["faults"]) == (os.getuid(), 2)
    assert f"quarantined: program {listed['fingerprint']}" in ckctl(unit, "status")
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
        with unit.paused():
            waits = [layer.submit() for _ in range(8)]
        for wait in waits:
            wait()
        return batches(layer.ck) - before

    assert [batches_for_eight_runs() for _ in range(2)] == [8, 8]
    assert batches_for_eight_runs() < 8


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


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGABRT, signal.SIGSEGV])
def test_an_operators_signals_quarantine_nothing(emulated, number):
    """Each finds the same program alone on the device."""
    unit = failing(emulated)
    unit.failure_gate.touch()
    for _ in range(3):
        layer = Layer(unit.connect())
        wait = launch(layer, CURSED_ROWS)
        assert unit.process.end(number) != 0
        is_lost(wait)
        assert "program" not in unit.start().log
    Layer(unit.connect()).run()


@contextlib.contextmanager
def busy_clients(unit, count, may_lose_runs=False):
    """They check every result. Gives a function that waits until each has had another."""
    done, results = threading.Event(), [0] * count

    def work(index, layer):
        while not done.is_set():
            try:
                layer.run()
                results[index] += 1
            except ckclient.Error as error:
                if not (may_lose_runs and "died twice" in str(error)):
                    raise

    def await_results():
        before = list(results)
        eventually(
            lambda: (
                all(now > then + 1 for now, then in zip(results, before, strict=True))
                or any(each.done() for each in workers)
            )
        )

    layers = [Layer(unit.connect(reconnect=PATIENCE), 1 + index % 2) for index in range(count)]
    with ThreadPoolExecutor(count) as threads:
        workers = [threads.submit(work, *each) for each in enumerate(layers)]
        try:
            yield await_results
        finally:
            done.set()
        for each in workers:
            each.result()


@pytest.mark.parametrize("failure", ["fault", "abort"])
def test_a_faulty_program_costs_its_neighbours_two_restarts(emulated, failure):
    """A run of theirs that meets both is not resubmitted again."""
    unit = failing(emulated, failure)
    layer = Layer(unit.connect(reconnect=PATIENCE))
    with unit.restarting() as statuses, busy_clients(unit, 4, True) as await_results:
        await_results()
        is_lost(layer.submit(CURSED_ROWS))
        with quarantined():
            layer.run(CURSED_ROWS)
        await_results()
    assert statuses == [ENDINGS[failure]] * 2


def test_kills_under_busy_clients_quarantine_nothing(emulated):
    unit = emulated()
    del unit.environment["CKD_SIMT_FAIL_WORD"]
    unit.start()
    with busy_clients(unit, 8) as await_results:
        for _ in range(KILLS):
            await_results()
            assert "program" not in unit.restart().log
        await_results()


def test_resubmitted_runs_share_no_batch(emulated):
    unit = emulated(CKD_SIMT_FAILURE="hang")
    unit.start()
    layer = Layer(unit.connect(reconnect=PATIENCE), reproducible=False)
    unit.failure_gate.touch()
    waits = [launch(layer, CURSED_ROWS)]
    with unit.paused():
        waits += [layer.submit() for _ in range(8)]
    eventually(lambda: layer.ck.info().devices[0].runs == 9)
    assert batches(layer.ck) == 2
    unit.process.end(signal.SIGKILL)
    unit.failure_gate.unlink()
    unit.start()
    for wait in waits:
        wait()
    assert batches(layer.ck) == 9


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


def test_a_problem_whose_tuning_faults_is_not_tuned_again(emulated):
    unit = failing(emulated)

    def tune():
        command = [
            BUILD / "bin/ckctl",
            "tune",
            "-m",
            str(CURSED_ROWS),
            "-n",
            "8",
            "-k",
            "8",
        ]
        command += ["--socket", unit.socket]
        return subprocess.run(command, capture_output=True, text=True, check=False).stderr

    for _ in range(2):
        tune()
        assert unit.process.end() == ENDINGS["fault"]
        assert "program" not in unit.start().log
    assert "tuning this problem" in tune()
    Layer(unit.connect()).run()
