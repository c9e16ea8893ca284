"""Programs inside programs."""

import gc

import numpy as np
import pytest
from support import check, refused, whole

import ckclient

W = whole(8, 8)


def inner(ck):
    """It has weights, sizes in attributes, a derived size, and an op of two results."""
    b = ck.builder()
    rows = b.size("rows", 16)
    x, bias = b.input("x", "float32", [rows, 8]), b.input("bias", "float32", [rows, 1])
    y = b.map(lambda a, c: a + c, b.gemm(x, W), bias)
    b.output("pairs", b.reshape(y, (rows * 4, 2)))
    b.output("best", b.topk(y[rows - 1], 1)[1])
    return b.build()


def test_a_call_takes_the_caller_s_sizes_and_outlives_the_program(ck):
    b = ck.builder()
    b.input("unused", "float32", [b.size("unrelated", 4)])
    x = b.input("x", "float32", [b.size("n", 8), 8])
    twice = b.concat([x, x])
    for name, value in b.call(inner(ck), x=twice, bias=twice[:, :1]).items():
        b.output(name, value)
    gc.collect()
    outer = b.build()
    gc.collect()
    for n in 1, 5:
        given = whole(n, 8)
        got, y = outer(x=given, unused=[0]), np.tile(given @ W + given[:, :1], (2, 1))
        check(got["pairs"], y.reshape(-1, 2))
        assert got["best"].tolist() == [y[-1].argmax()]


def test_calls_nest_and_can_be_published(ck):
    program = None
    for _ in range(3):
        b = ck.builder()
        x = b.input("x", "float32", [2, 8])
        b.output(
            "y", b.call(program, x=b.call(program, x=x)["y"])["y"] if program else b.gemm(x, W)
        )
        program = b.build()
    check(ck.open(program.publish("nested"))(x=W[:2])["y"], W[:2] @ W @ W @ W @ W)


@pytest.mark.parametrize(
    ("x", "bias", "says", "status"),
    [
        (("float16", [2, 8]), [2, 1], "input x is f16 with 2 axes, but must be f32", "INVALID"),
        (("float32", [8]), [2, 1], "1 axes, but must be f32 with 2", "INVALID"),
        (("float32", [2, 7]), [2, 1], "axis 1 of input x must always have the length 8", "INVALID"),
        (
            ("float32", [2, 8]),
            [3, 1],
            "axis 0 of input bias must always have the length 2",
            "INVALID",
        ),
        (("float32", ["n", 8]), ["m", 1], "the size that the other inputs give", "INVALID"),
        (("float32", [17, 8]), [17, 1], "makes rows 17; the limit is 16", "LIMIT"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(ck, x, bias, says, status):
    b = ck.builder()

    def declare(name, dtype, shape):
        return b.input(name, dtype, [b.size(n, 4) if isinstance(n, str) else n for n in shape])

    with refused(says, f"CK_ERR_{status}"):
        b.call(inner(ck), x=declare("x", *x), bias=declare("bias", "float32", bias))


def test_only_the_client_s_own_programs_can_be_called(ck, daemon):
    b, inputs = ck.builder(), {"x": W, "bias": W[:, :1]}
    with refused("the inputs are x, bias, not x"):
        b.call(inner(ck), x=W)
    with refused("opened by name", "CK_ERR_UNSUPPORTED"):
        b.call(ck.open(inner(ck).publish("inner")), **inputs)
    with ckclient.connect(daemon.socket) as other, refused("another client"):
        b.call(inner(other), **inputs)
