"""Nothing of one user's data reaches another through recycled memory, padding or a shared batch."""

import contextlib
import os
import threading

import numpy as np
import pytest
from support import BUILD, Daemon, check, eventually, whole

import ckclient

POOL = 8 << 20
SECRET = 0x7F  # a byte that makes every float and integer huge
ALICE, BOB = 61001, 61002
N = 301


@pytest.fixture(scope="module", params=[None, "sm_90a"], ids=["cpu", "simt"])
def server(request):
    if request.param and not (BUILD / "lib/ckd/ckd-simt.so").exists():
        pytest.skip("the emulator was not built")
    options = "--pool-cap", str(POOL), "--user-device", "none", "--tune-after", "never"
    with Daemon(request.param, *options) as running:
        running.folder.chmod(0o711)
        running.rounds = 2 if request.param else 20
        yield running


def connect_as(server, user):
    if os.geteuid() != 0:
        pytest.skip("only root can connect as other users")
    os.chown(server.socket, user, 0)
    os.seteuid(user)
    try:
        return ckclient.connect(server.socket)
    finally:
        os.seteuid(0)


@pytest.fixture
def heir(server):
    """A client whose every byte of device memory has been another user's secret."""
    with connect_as(server, ALICE) as alice:
        eventually(lambda: alice.info().devices[0].pool_used == 0)
        secret = alice.array(np.full(POOL, SECRET, np.uint8), memory="device")
        assert alice.info().devices[0].pool_used == secret.shape[0]
    with connect_as(server, BOB) as bob:
        eventually(lambda: bob.info().devices[0].pool_used == 0)
        assert bob.info().devices[0].pool_reserved == POOL
        yield bob


def test_a_device_buffer_reads_as_zeros(heir):
    assert not np.asarray(heir.zeros(POOL, np.uint8, memory="device")).any()


def wild(*shape, seed=0):
    """Indices: some in range, some just outside it, and some far outside."""
    choices = [0, 1, 5, 17, N - 1, N, -1, -N - 1, 2**31, -(2**40), 2**63 - 1, -(2**63)]
    return np.random.default_rng([seed, *shape]).choice(np.array(choices), shape)


X, HEADS, TABLE = whole(N), whole(1, 2, 19, 16), whole(24, 8)
OPS = {
    "take": (lambda o, x, i: o.take(x, i), X, wild(N)),
    "take_along_axis": (lambda o, x, i: o.take_along_axis(x, i), X, wild(N)),
    "lengths": (
        lambda o, x, q, kv: o.attention(x, x, x, q_lengths=q, kv_lengths=kv),
        *(HEADS, np.array([5]), np.array([-3])),
    ),
    "offsets": (
        lambda o, x, q, kv: o.attention(x, x, x, q_offsets=q, kv_offsets=kv),
        *(HEADS, np.array([3, 9, 6, 12]), wild(4)),
    ),
    "rope": (lambda o, x, t, starts: o.rope(x, t, t, starts), HEADS, TABLE, np.array([9])),
    "append": (
        lambda o, cache, x, starts: o.attention(x, o.append(cache, x, starts), cache),
        *(whole(1, 2, 24, 16), HEADS, np.array([9])),
    ),
    "segmented_reduce": (lambda o, x, at: o.segmented_reduce(x, at), X, wild(40)),
    "reduce_by_key": (lambda o, x, keys: o.reduce_by_key(x, keys), X, whole(N, seed=1)),
    "scan": (lambda o, x, at: o.scan(x, offsets=at), X, wild(40)),
    "select": (lambda o, x, flags: o.select(x, flags), X, X > 0),
    "partition": (lambda o, x, flags: o.partition(x, flags), X, X > 0),
    "run_length_encode": (lambda o, x: o.run_length_encode(x), X),
    "histogram": (lambda o, x, edges: o.histogram(x, edges), X, whole(9)),
    "sort": (lambda o, x, at: o.sort(x, offsets=at, return_indices=True), X, wild(40)),
    "merge": (lambda o, a, b: o.merge(a, b), X, whole(77)),
    "topk": (lambda o, x: o.topk(x, 40), X),
    "searchsorted": (lambda o, keys, x: o.searchsorted(keys, x), X, X),
    "ragged gemm": (lambda o, x, w: o.sum(o.gemm(x, w), 0), whole(19, 13), whole(13, 7)),
    "ragged conv": (lambda o, x, w: o.conv(x, w, padding=1), whole(1, 3, 5, 7), whole(5, 3, 3, 3)),
}


def bind(ck, op, operands):
    """A second op makes the planner put the first one's results in device memory."""
    b = ck.builder()
    values = [b.input(f"x{i}", x.dtype, x.shape) for i, x in enumerate(operands)]
    results = op(b, *values)
    for i, result in enumerate(results if isinstance(results, tuple) else [results]):
        b.output(f"y{i}", result)
    b.output("other", b.reshape(values[0], [operands[0].size]))
    shared = [ck.zeros(x.shape, x.dtype) for x in operands]
    for to, x in zip(shared, operands, strict=True):
        to[...] = x
    return b.build().bind(**{f"x{i}": x for i, x in enumerate(shared)}), shared


@contextlib.contextmanager
def changing(arrays):
    def change():
        while not done.is_set():
            for array, choices in zip(arrays, versions, strict=True):
                array[...] = choices[draw.integers(len(choices))]
            os.sched_yield()

    def version(x, seed):
        if x.dtype == np.int64:
            return wild(*x.shape, seed=seed)
        return whole(*x.shape, seed=seed) > 0 if x.dtype == bool else whole(*x.shape, seed=seed)

    versions = [[version(x, seed) for seed in range(8)] for x in arrays]
    draw, done = np.random.default_rng(0), threading.Event()
    thread = threading.Thread(target=change)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def expect_no_secret(call, outputs):
    """Even a run that fails writes its outputs."""
    try:
        call()
    except ckclient.Error as error:
        if error.status != "CK_ERR_RANGE":
            raise
    for output in outputs:
        assert (np.abs(output.astype(np.float64)) < 1e6).all(), output


@pytest.mark.parametrize("name", OPS)
def test_bad_and_changing_operands_reveal_nothing(server, heir, name):
    op, *operands = OPS[name]
    run, shared = bind(heir, op, operands)
    expect_no_secret(run, run.outputs.values())

    def eagerly():
        results = op(heir, *shared)
        eager[:] = results if isinstance(results, tuple) else [results]

    eager = []
    with changing(shared):
        for _ in range(server.rounds):
            expect_no_secret(run, run.outputs.values())
            expect_no_secret(eagerly, eager)


def test_users_who_share_a_batch_share_nothing_else(server, heir):
    w = whole(16, 16)
    b = heir.builder()
    x = b.input("x", np.float32, [b.size("rows", 64), 16])
    b.output("y", b.sum(b.gemm(b.gemm(x, w), w), 0))
    b.build().publish("pooled", readers="all")
    with connect_as(server, ALICE) as alice:
        own, theirs = heir.zeros((19, 16), np.float32), alice.zeros((18, 16), np.float32)
        own[...], theirs[...] = whole(19, 16), np.nan
        runs = [alice.open("pooled").bind(x=theirs), heir.open("pooled").bind(x=own)]
        runs[0]()

        def shares_a_batch():
            before = heir.info().devices[0].batches
            with server.stopped():
                tickets = [run.submit() for run in runs]
            poisoned, sound = (run.wait(t)["y"] for run, t in zip(runs, tickets, strict=True))
            assert np.isnan(poisoned).all()
            check(sound, (own @ w @ w).sum(0))
            return heir.info().devices[0].batches == before + 1

        eventually(shares_a_batch)
    heir.unpublish("pooled")
