"""The shape ops, alone and in programs, and the builder."""

import gc
import os

import ml_dtypes
import numpy as np
import pytest
from support import check, exact, refused, whole

import ckclient

SHAPE_OPS = {
    "reshape": (lambda o, x: o.reshape(x, (4, -1)), lambda x: x.reshape(4, -1)),
    "flatten": (lambda o, x: o.reshape(x, 24), np.ravel),
    "permute": (lambda o, x: o.permute(x, (2, 0, -2)), lambda x: x.transpose(2, 0, 1)),
    "slice": (lambda o, x: o.slice(x, -1, 1, 2, 2), lambda x: x[..., 1::2]),
    "expand": (lambda o, x: o.expand(x, (2, 1, 1, 1)), lambda x: np.stack([x, x])),
    "concat": (lambda o, x: o.concat([x] * 23, 1), lambda x: np.concatenate([x] * 23, 1)),
    "copy": (lambda o, x: o.copy(x), np.copy),
}


def through_a_program(ck, op, x):
    b = ck.builder()
    b.output("y", op(b, b.input("x", x.dtype, x.shape)))
    return b.build()(x=x)["y"]


@pytest.mark.parametrize("name", SHAPE_OPS)
@pytest.mark.parametrize("dtype", ["float16", "int64", "uint16", "bool"])
def test_an_op_works_eagerly_and_in_a_program(ck, name, dtype):
    ours, numpy_s = SHAPE_OPS[name]
    x = whole(4, 3, 2, dtype=dtype).T
    check(ours(ck, x), numpy_s(x), dtype)
    check(ours(ck, ck.constant(x)), numpy_s(x), dtype)
    check(through_a_program(ck, ours, x), numpy_s(x), dtype)


def test_a_result_goes_to_out(ck):
    x, out = whole(2, 3), ck.zeros((3, 2), memory="device")
    assert ck.permute(x, (1, 0), out=out) is out
    check(out.numpy(), x.T)


def test_a_new_shape_needs_no_new_program(own_daemon):
    with ckclient.connect(own_daemon.socket) as ck:
        for rows in range(1, 6):
            x = whole(rows, 6)
            check(ck.reshape(x, (3, 2 * rows)), x.reshape(3, -1))
        assert ck.info().devices[0].programs == 1


@pytest.mark.parametrize(
    "key",
    [0, -1, np.s_[1:], np.s_[-3::2], np.s_[:-1, None, 2], np.s_[..., ::3], np.s_[None, :, 9:]],
    ids=str,
)
def test_values_are_indexed_as_arrays_are(ck, key):
    b = ck.builder()
    b.output("y", b.input("x", "float32", [b.size("rows", 9), 7])[key])
    program = b.build()
    for rows in 3, 8:
        check(program(x=whole(rows, 7))["y"], whole(rows, 7)[key])


def test_sizes_follow_from_one_another(ck):
    b = ck.builder()
    past, new = b.size("past", 9), b.size("new", 9)
    x = b.concat([b.input("old", "int32", [past, 4]), b.input("x", "int32", [new, 4])])
    mask = b.input("mask", "int32", [past + new])
    assert x.shape == (None, 4)
    assert mask.shape == (past + new,)
    assert b.reshape(b.input("z", "int8", [new, 6]), (-1, 2)).shape == (new * 3, 2)
    b.output("last", b.slice(x, 0, past + new - 2, (past + new).at_most(2)))
    program = b.build()

    old, rows, z = whole(3, 4, dtype="int32"), whole(1, 4, dtype="int32"), np.zeros((1, 6), "int8")
    check(program(old=old, x=rows, mask=[0] * 4, z=z)["last"], np.vstack([old[2:], rows]), "int32")
    with refused(r"input mask is \[5\], but the other sizes make its axis 0 4"):
        program(old=old, x=rows, mask=[0] * 5, z=z)
    with refused("a size is 1 - 2, which is negative"):
        program(old=old[:0], x=rows, mask=[0], z=z)


def test_a_mask_of_zeros_still_broadcasts_the_scores(ck):
    b = ck.builder()
    q, k = (b.input(name, "float32", [1, 2, 8, 8]) for name in "qk")
    zeros = b.map(
        lambda _: 0.0, b.input("x", "float32", [b.size("n", 9), 1, 8, 8]), dtype="float32"
    )
    b.output("y", b.gemm(b.softmax(b.map(lambda s, z: s + z, b.gemm(q, k), zeros)), q))
    ones = np.ones((3, 2, 8, 8), np.float32)
    check(b.build()(q=ones[:1], k=ones[:1], x=ones[:, :1])["y"], ones)


def test_a_clash_that_only_the_planner_can_see_is_named(ck):
    b = ck.builder()
    n = b.size("n", 99)
    for more in range(2, 14):  # until the builder has no symbols left
        half = (n + more) // 2
    x = b.reshape(b.input("x", "float32", [n]), (half, half * 3 // half))
    b.output("y", b.gemm(x, b.input("z", "float32", [4, 4])))
    with refused(r"a is \[\?, 3\] and b is \[4, 4\]", "CK_ERR_INVALID"):
        b.build()


def test_a_model_s_arrays_are_one_constant(own_daemon):
    w, gate, bias = whole(8, 16), whole(16, 8, seed=1).T, whole(16)
    gc.collect()
    with ckclient.connect(own_daemon.socket) as ck:
        b = ck.builder(reproducible=True)
        x = b.input("x", "float32", [b.size("batch", 64), 8])
        hidden = b.gemm(x, w, bias=bias, gate=gate, activation="relu")
        b.output("y", b.einsum("bi,ji->bj", hidden, w))
        b.output("first", b.gemm(x[0], w))
        b.output("same", x)
        descriptors = len(os.listdir("/proc/self/fd"))  # each constant buffer holds one
        program = b.build()
        assert len(os.listdir("/proc/self/fd")) == descriptors + 1
        for batch in 1, 5:
            x = whole(batch, 8)
            got = program(x=x)
            check(got["y"], (np.maximum(x @ gate, 0) * (x @ w + bias)) @ w.T)
            check(got["first"], x[0] @ w)
            check(got["same"], x)


def test_narrow_weights_and_constant_tensors(ck):
    w, x = whole(7, 5, dtype=ml_dtypes.int4), whole(3, 7, dtype=np.float16)
    check(through_a_program(ck, lambda b, v: b.gemm(v, w), x), exact(x) @ exact(w), np.float16)
    w, x = whole(7, 5, dtype=np.int8), x.astype(np.int8)
    got = through_a_program(ck, lambda b, v: b.gemm(v, ck.constant(w), bias=2), x)
    check(got, exact(x) @ exact(w) + 2, np.int32)


def test_a_program_may_have_no_input(ck):
    b = ck.builder()
    b.output("y", b.expand(b.constant([1, 2], "float32"), (2, 2)))
    check(b.build()()["y"], [[1, 2], [1, 2]])


def test_an_ordinary_array_that_a_program_appends_to_is_updated(ck):
    b = ck.builder()
    b.append(b.input("cache", "float32", [1, 2, 4, 8])[:, 1:], whole(1, 1, 1, 8), np.array([2]))
    cache, want = np.zeros((2, 1, 2, 4, 8), np.float32)
    want[0, 1, 2] = whole(1, 1, 1, 8)
    assert b.build()(cache=cache) == {}
    check(cache, want)


def test_a_bound_program_uses_its_tensors_in_place(ck):
    w = whole(4, 4)
    b = ck.builder()
    b.output("y", b.gemm(b.input("x", "float32", [b.size("rows", 8), 4]), w))
    program, x = b.build(), ck.array(whole(3, 4))
    run = program.bind(x=x)
    check(run()["y"], x @ w)
    x += 1
    check(run.wait(run.submit())["y"], x @ w)
    check(program.bind("device", x=x)()["y"].numpy(), x @ w)
    check(program.bind(x=x[:0])()["y"], x[:0])
    with refused("tensor 0 is an ordinary array"):
        program.bind(x=whole(3, 4))
    ck.close()
    with refused("closed", "CK_ERR_DISCONNECTED"):
        run()


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (
            lambda o, x: o.reshape(x, (4, -1)),
            r"x is \[2, 3\], whose elements do not make \[4, \?\]",
        ),
        (lambda o, x: o.reshape(x, (-1, -1)), "leaves 2 axes open"),
        (lambda o, x: o.reshape(x, (-2, 3)), "a length is -2"),
        (lambda o, x: o.reshape(x, [1] * 9), "shape has 9 elements"),
        (lambda o, x: o.permute(x, (0, 0)), "axes has 0 twice"),
        (lambda o, x: o.permute(x, (0,)), r"axes is \(0,\)"),
        (lambda o, x: o.slice(x, 2, 0, 1), "no axis 2"),
        (lambda o, x: o.slice(x, 1, 1, 2, 2), "2 elements from 1 in steps of 2 reach past axis 1"),
        (lambda o, x: o.expand(x, (4, 3)), "does not broadcast"),
        (lambda o, x: o.concat([x, whole(2, 2)]), "may differ only on axis 0"),
        (lambda o, x: o.concat([]), "x0 is absent"),
    ],
)
def test_bad_ops_are_refused(ck, call, says):
    with refused(says):
        call(ck, whole(2, 3))
    with refused(says):
        through_a_program(ck, call, whole(2, 3))


def test_builders_and_programs_are_used_as_they_should_be(ck):
    b, other = ck.builder(), ck.builder()
    rows = b.size("rows", 4)
    x = b.input("x", "float32", [rows, 2])
    for mistake, says in [
        (lambda: other.copy(x), "belongs to another builder"),
        (lambda: other.input("x", "float32", [rows]), "size rows belongs to another builder"),
        (lambda: ck.reshape(x, -1), "belongs to a builder"),
        (lambda: ck.gemm(x, whole(2, 2)), "belongs to a builder"),
        (lambda: b.reshape(x, -1, out=whole(2)), "take no out"),
        (other.build, "has no output"),
    ]:
        with refused(says):
            mistake()
    b.output("y", x.T)
    program = b.build()
    for mistake, says in [
        (b.build, "already built"),
        (program, "input x is missing"),
        (lambda: program(x=whole(1, 2), z=1), "no input or output named z"),
        (lambda: program(x=whole(1, 3)), r"input x is f32 \[1, 3\]"),
        (lambda: program(x=whole(1, 2), y=whole(1, 2)), "out has the shape"),
    ]:
        with refused(says):
            mistake()
    with refused("makes size rows 5; its maximum is 4", "CK_ERR_LIMIT"):
        program(x=whole(5, 2))
