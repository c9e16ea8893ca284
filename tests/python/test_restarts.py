"""A client goes on when its daemon is killed, faults or comes late."""

import asyncio
import json
import math
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from supervised import CURSED_ROWS, PATIENCE, Layer, batches
from support import BUILD, check, eventually, refused, whole
from test_processes import ctrl_c, signals_within

X = whole(4, 4)


@pytest.fixture
def unit(units):
    running = units()
    running.start()
    return running


@pytest.fixture
def ck(unit):
    return unit.connect(reconnect=math.inf)


def test_arrays_constants_and_programs_survive(unit, ck):
    shared, constant, layer = ck.array(X), ck.constant(2 * X), Layer(ck)
    Layer(ck, seed=1).program.publish("m")
    opened = Layer(ck, seed=1, program=ck.open("m"))
    Layer(ck, seed=2).program.publish("m")
    for ending in signal.SIGKILL, signal.SIGTERM:
        unit.process.end(ending)
        unit.start()
        shared += 1
        check(ck.gemm(shared, constant), shared @ (2 * X))
        layer.run()
        opened.run()
        assert ck.info().pid == unit.process.popen.pid


@pytest.mark.parametrize("in_place", [False, True])
def test_a_run_killed_half_way_is_repeated_only_if_that_is_safe(unit, ck, in_place):
    x = ck.zeros(1 << 23)
    y = x if in_place else ck.zeros(len(x))
    b = ck.builder()
    b.output("y", b.map(lambda each: each + 1, b.input("x", "float32", x.shape)))
    run = b.build().bind(x=x, y=y)

    def stop_half_way():
        y[...] = 0
        ticket = run.submit()
        eventually(lambda: y[:: 1 << 16].any())
        unit.process.popen.send_signal(signal.SIGSTOP)
        os.waitpid(unit.process.popen.pid, os.WUNTRACED)
        if not y.all():
            return ticket
        unit.process.popen.send_signal(signal.SIGCONT)
        run.wait(ticket)

    ticket = next(filter(None, (stop_half_way() for _ in range(200))))
    unit.restart()
    if in_place:
        with refused("its tensor x may be partly written", "CK_ERR_RESTARTED"):
            run.wait(ticket)
        assert x.max() == 1
    else:
        assert (run.wait(ticket)["y"] == 1).all()


def test_a_version_that_was_unpublished_meanwhile_says_so(unit, ck):
    Layer(ck).program.publish("m")
    opened = Layer(ck, program=ck.open("m"))
    ck.unpublish("m")
    unit.restart()
    with refused("after the daemon restarted: .*m@", "CK_ERR_NOT_FOUND"):
        opened.run()
    Layer(ck).run()


def test_a_kv_cache_is_lost_and_can_be_filled_again(unit, ck):
    b = ck.builder()
    token, start = b.input("token", "float32", [1, 1, 1, 8]), b.input("start", "int32", [1])
    cache = b.append(b.input("cache", "float32", [1, 1, 4, 8]), token, start)
    length = b.input("length", "int32", [1])
    b.output("y", b.attention(b.map(lambda x: 0 * x, token), cache, cache, kv_lengths=length))
    program = b.build()

    def step(cache, at):
        token, start = np.full((1, 1, 1, 8), at, np.float32), np.int32([at])
        return program(token=token, start=start, length=start + 1, cache=cache)["y"].flat[0]

    old = ck.zeros((1, 1, 4, 8), memory="device")
    assert [step(old, at) for at in range(2)] == [0, 0.5]
    unit.restart()
    for use in lambda: step(old, 2), lambda: step(old, 2), lambda: np.asarray(old):
        with refused("device buffer .* was lost when the daemon exited", "CK_ERR_LOST"):
            use()
    new = ck.zeros((1, 1, 4, 8), memory="device")
    assert [step(new, at) for at in range(2)] == [0, 0.5]


def test_an_event_loop_keeps_turning_while_the_daemon_is_away(unit, ck):
    async def main():
        check(await ck.aio.gemm(X, X), X @ X)
        unit.process.end(signal.SIGKILL)
        calls = [asyncio.create_task(ck.aio.gemm(X, n * X)) for n in range(4)]
        done, _ = await asyncio.wait(calls, timeout=0.02)  # a call that blocked would stay here
        assert not done
        unit.start()
        for n, call in enumerate(calls):
            check(await call, n * X @ X)

    asyncio.run(main())


def test_ctrl_c_ends_the_wait_for_a_successor(unit, ck):
    ck.gemm(X, X)
    unit.process.end(signal.SIGKILL)
    calls = {
        "gemm": lambda: ck.gemm(X, X),
        "info": ck.info,
        "make_constant": lambda: ck.constant(X),
    }
    for function, call in calls.items():
        with signals_within(function, ctrl_c), pytest.raises(KeyboardInterrupt):
            call()
    unit.start()
    check(ck.gemm(X, X), X @ X)


def test_connect_waits_for_a_late_daemon(units):
    unit = units()
    with refused("gave up after 10 ms: no daemon answers", "CK_ERR_CONNECT"):
        unit.connect(wait=0.01)
    with ThreadPoolExecutor(1) as pool:
        early = pool.submit(unit.connect, wait=PATIENCE)
        unit.start()
        check(early.result().gemm(X, X), X @ X)


def test_labels_survive_and_default_to_the_scripts_name(unit):
    script = unit.folder / "ranker.py"
    script.write_text("import ckclient, os, sys\nck = ckclient.connect()\nos.system(sys.argv[1])\n")
    ck = unit.connect(label="résumé 1", reconnect=math.inf)
    unit.restart()
    ck.info()
    top = f"{BUILD}/bin/ckctl top --json --once"
    environment = os.environ | {"CKD_SOCKET": str(unit.socket), "CKD_LABEL": ""}
    shown = subprocess.check_output([sys.executable, script, top], env=environment)
    assert {"résumé 1", "ranker.py"} <= {each["label"] for each in json.loads(shown)["clients"]}


def test_a_fault_costs_a_bystander_nothing_and_its_cause_is_tried_twice(emulated):
    unit = emulated()
    unit.start()
    guilty, bystander = (Layer(unit.connect(reconnect=math.inf), seed) for seed in range(2))
    bystander.run()
    unit.failure_gate.touch()
    before = batches(guilty.ck)
    cursed = guilty.submit(CURSED_ROWS)
    eventually(lambda: batches(guilty.ck) > before)
    innocent = bystander.submit()
    unit.failure_gate.unlink()
    assert unit.process.end() == 3
    unit.start()
    innocent()
    with ThreadPoolExecutor(1) as pool:
        second_try = pool.submit(cursed)
        assert unit.process.end() == 3
        unit.start()
        with refused("died twice with run", "CK_ERR_RESTARTED"):
            second_try.result()
    with refused("is quarantined", "CK_ERR_QUARANTINED"):
        guilty.run()
    bystander.run()


POD_CLIENT = """
import os, sys, numpy, ckclient
print("starting as", os.getpid(), flush=True)
ck = ckclient.connect()
x, w = ck.array(numpy.ones((2, 2), "float32")), ck.constant(numpy.eye(2, dtype="float32"))
for line in sys.stdin:
    x[...] = float(line)
    print(ck.gemm(x, w)[0, 0], ck.info().pid, flush=True)
"""
POD = ["unshare", "--map-root-user", "--mount-proc", "--pid", "--net", "--ipc", "--kill-child"]
# The volume is at another path in each, and /run and /dev/shm are the pod's own.
POD_MOUNTS = """mount -t tmpfs pod /run && mount -t tmpfs pod /dev/shm && mkdir "$2" &&
mount --bind "$1" "$2" && mount -t tmpfs hidden "$1" && shift 2 && exec "$@" """


def in_pod(volume, at):
    return [*POD, "sh", "-c", POD_MOUNTS, "sh", volume, at]


def test_pods_share_only_the_sockets_folder(units, tmp_path):
    trial = subprocess.run(
        [*in_pod(tmp_path, "/run/trial"), "true"], capture_output=True, text=True
    )
    if trial.returncode:
        pytest.skip(f"namespaces are unavailable: {trial.stderr}")
    unit = units()
    unit.socket = "/run/volume/ckd.sock"
    # No socket is named, so the client must notice that one appears in $XDG_RUNTIME_DIR.
    environment = os.environ | {"XDG_RUNTIME_DIR": "/run/app", "CKD_SOCKET": ""}
    environment |= {"CKD_WAIT": str(PATIENCE), "CKD_RECONNECT": str(PATIENCE)}
    command = [*in_pod(tmp_path, "/run/app"), sys.executable, "-c", POD_CLIENT]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as client:
        assert client.stdout.readline() == "starting as 1\n"
        for life in range(3):
            print(life, file=client.stdin, flush=True)
            daemon = unit.start(*in_pod(tmp_path, "/run/volume"))
            assert client.stdout.readline() == f"{life}.0 1\n"  # every daemon is process 1
            with open(f"/proc/{daemon.popen.pid}/task/{daemon.popen.pid}/children") as children:
                os.kill(int(children.read()), signal.SIGKILL)
            daemon.end()
    assert client.returncode == 0
