"""Shared arrays, Tensors, and how long they live."""

import gc
import sys
import tracemalloc

import ml_dtypes as ml
import numpy as np
import pytest
from support import check, eventually, refused, whole

import ckclient

X = whole(4, 4)


def device_of(ck):
    return ck.info().devices[0]


def test_shared_arrays_and_their_views_are_not_copied(ck):
    a, b, out = ck.array(whole(2048, 1024)), ck.array(whole(2, 1024)), ck.zeros((2048, 4))
    before = device_of(ck).shared_bytes
    for same in a[1:], np.from_dlpack(a)[1:], memoryview(a[1:]):
        ck.gemm(same, b.T, out=out[1:, ::2])
    check(out[1:, ::2], a[1:] @ b.T)
    assert device_of(ck).shared_bytes <= before
    ck.gemm(a.copy(), b.T)
    assert device_of(ck).shared_bytes >= before + a.nbytes


def test_views_that_a_tensor_cannot_express_are_copied(ck):
    a, out = ck.array(X), ck.zeros((4, 4))
    ck.gemm(a[::-1], a[:, ::-1], out=out[::-1])
    check(out[::-1], X[::-1] @ X[:, ::-1])


def test_results_are_private(ck):
    first = ck.gemm(ck.array(X), X)
    ck.gemm(X, 2 * X)
    assert first.flags.owndata
    check(first, X @ X)


def test_calls_reuse_their_staging_memory(own_daemon):
    with ckclient.connect(own_daemon.socket) as ck:
        a, b = whole(4096, 1024), whole(1024, 1)
        ck.gemm(a, b)
        after_one = device_of(ck).shared_bytes
        assert after_one > a.nbytes
        for rows in 4096, 1, 4000:
            check(ck.gemm(a[:rows], b), a[:rows] @ b)
        assert device_of(ck).shared_bytes == after_one


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("refer", [lambda x: x[:], memoryview, np.from_dlpack])
def test_shared_memory_outlives_its_client(own_daemon, refer, closed):
    with ckclient.connect(own_daemon.socket) as observer:
        ck = ckclient.connect(own_daemon.socket)
        reference = refer(ck.array(X))
        if closed:
            ck.close()
        else:
            del ck
        gc.collect()
        check(np.asarray(reference), X)
        check(observer.gemm(reference, X), X @ X)
        del reference
        eventually(lambda: device_of(observer).clients == 1)


def test_closing_frees_tensors_and_refuses_calls(own_daemon):
    with ckclient.connect(own_daemon.socket) as observer:
        with ckclient.connect(own_daemon.socket) as ck:
            w, shared = ck.constant(X), ck.array(X)
            ck.gemm(shared, w)
            assert device_of(observer).constant_bytes > 0
        ck.close()
        eventually(lambda: device_of(observer).constant_bytes == 0)
        for call in ck.info, w.numpy, lambda: ck.zeros(1), lambda: ck.gemm(shared, w.T):
            with refused("the client is closed", "CK_ERR_DISCONNECTED"):
                call()


def test_a_tensor_lives_as_long_as_its_views(own_daemon):
    with ckclient.connect(own_daemon.socket) as ck:
        view = ck.constant(X).T[1:]
        check(ck.gemm(view, X), X.T[1:] @ X)
        del view
        eventually(lambda: device_of(ck).constant_bytes == 0)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x.T,
        lambda x: x.mT,
        lambda x: x.transpose(1, -1, 0),
        lambda x: x[-1],
        lambda x: x[1, 2, 3],
        lambda x: x[:, 1::2, :-1],
        lambda x: x[None, ..., 2, None],
        lambda x: x[3:, 9:],
    ],
)
def test_tensors_have_numpy_s_views(ck, view):
    values = whole(3, 4, 5)
    for tensor in ck.constant(values), ck.array(values, memory="device"):
        check(view(tensor).numpy(), view(values))


@pytest.mark.parametrize("key", [4, -5, True, [0], (0, 0, 0), (..., ...), slice(None, None, -1)])
def test_bad_indices(ck, key):
    with pytest.raises(IndexError):
        ck.constant(X)[key]


def test_tensors_go_wherever_arrays_do(ck):
    for x in ck.constant(X), ck.array(X, memory="device"):
        got = ck.gemm(x, x.T, x, beta=1, bias=x[0], b_scale=x[1], extras=[("add", x[:, :1])])
        check(got, X @ X.T * X[1] + X + X[0] + X[:, :1])


def test_results_can_stay_on_the_device(ck):
    hidden = ck.zeros((4, 4), ml.bfloat16, memory="device")
    assert ck.gemm(X, X, out=hidden) is hidden
    hidden[:, 1] = 2
    want = X @ X
    want[:, 1] = 2
    check(np.asarray(hidden), want, ml.bfloat16)
    check(ck.gemm(hidden, hidden, dtype="float32"), want @ want)


def test_a_constant_is_a_read_only_copy(ck):
    values = X.copy()
    w = ck.constant(values)
    values[...] = 0
    with refused("constant"):
        w[0] = 1
    with refused("constant"):
        ck.gemm(X, X, out=w)
    check(w.numpy(), X)


def test_a_tensor_belongs_to_one_client(ck, daemon):
    with ckclient.connect(daemon.socket) as other, refused("never made it", "CK_ERR_HANDLE"):
        other.gemm(X, ck.constant(X))


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda ck: ck.zeros(-1), r"cannot have the shape \(-1,\)"),
        (lambda ck: ck.zeros((2**40, 2**40)), "cannot have the shape"),
        (lambda ck: ck.zeros(1, memory="pinned"), "one of shared, device"),
        (lambda ck: ck.zeros(2, "int4"), "make them a constant"),
        (lambda ck: ck.zeros((1,) * 9, memory="device"), "9 axes"),
        (lambda ck: ck.constant([1, 2j]), "the constant is complex128"),
    ],
)
def test_refusals(ck, call, says):
    with refused(says):
        call(ck)


def test_calls_leak_nothing(ck):
    w, out, wrong = ck.constant(X), X.copy(), whole(3, 3)

    def work():
        for _ in range(200):
            ck.gemm(X, w, X, beta=1, out=out, extras=[("add", X)])
            ck.gemm_grouped([(X, w), (X[0], X)])
            ck.einsum("ij,jk", ck.array(X), w)
            ck.info()
            with refused("shape"):
                ck.gemm_grouped([(X, w), {"a": X, "b": w, "out": wrong}])
        gc.collect()
        return tracemalloc.get_traced_memory()[0], [sys.getrefcount(x) for x in (X, w, out, wrong)]

    tracemalloc.start()
    try:
        (memory, references), (later_memory, later_references) = work(), work()
    finally:
        tracemalloc.stop()
    assert later_references == references
    assert later_memory - memory < 200 * 16
