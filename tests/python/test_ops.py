"""That each argument reaches the library. The conformance suite checks the arithmetic."""

import math
import pickle

import ml_dtypes as ml
import numpy as np
import pytest
from support import check, exact, refused, whole

import ckclient

A, B, C, BIAS = whole(4, 6), whole(6, 8), whole(4, 8), whole(8)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("identity", lambda x: x),
        ("relu", lambda x: np.maximum(x, 0)),
        ("gelu", lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))),
        ("gelu_tanh", lambda x: x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))),
        ("silu", lambda x: x / (1 + np.exp(-x))),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("tanh", np.tanh),
    ],
)
def test_the_epilogue(ck, name, function):
    want = function(exact(0.25 * A @ B - 0.5 * C + BIAS))
    np.testing.assert_allclose(ck.gemm(A, B, C, 0.25, -0.5, BIAS, name), want, atol=1e-5)


def test_c_is_unread_when_beta_is_zero(ck):
    check(ck.gemm(A, B, np.full_like(C, np.nan)), A @ B)


def test_an_empty_product_still_has_its_epilogue(ck):
    check(ck.gemm(A[:, :0], B[:0], 3, beta=2), np.full_like(C, 6))


def test_scales(ck):
    rows, columns, groups = whole(4, 1, seed=1), whole(8, seed=1), whole(2, 8, seed=1)
    check(ck.gemm(A, B, a_scale=rows, b_scale=columns), (A * rows) @ (B * columns))
    check(ck.gemm(A, B, b_scale=groups), A @ (B * groups.repeat(3, axis=0)))
    check(ck.gemm(A, B, b_scale=groups, b_block=(4, 0)), A @ (B * groups.repeat([4, 2], axis=0)))
    check(ck.gemm(A, B, a_scale=rows[:2], a_block=(3, 0)), (A * rows[[0, 0, 0, 1]]) @ B)


def test_the_gate_and_extras(ck):
    gate = whole(6, 8, seed=1)
    got = ck.gemm(
        A,
        B,
        activation="relu",
        gate=ck.constant(gate),
        gate_scale=2,
        gate_bias=BIAS,
        extras=[("add", C), ("multiply", BIAS), ("add", 1)],
    )
    check(got, (np.maximum(2 * A @ gate + BIAS, 0) * (A @ B) + C) * BIAS + 1)


@pytest.mark.parametrize(
    "options",
    [
        {"precision": "tf32"},
        {"precision": "split"},
        {"schedule": "persistent"},
        {"schedule": "split_k", "splits": 2},
        {"schedule": "stream_k", "reduction": "atomic"},
    ],
)
def test_ways_to_compute(ck, options):
    check(ck.gemm(A, B, **options), A @ B)


def test_the_result_type(ck):
    ones = np.ones((1, 2049), np.float16)
    check(ck.gemm(ones, ones.T, dtype=np.float32), [[2049]])
    check(ck.gemm(ones, ones.T, out=np.zeros((1, 1), np.float32)), [[2049]])
    check(ck.gemm(ones, ones.T, dtype="bfloat16"), [[2048]], ml.bfloat16)
    check(ck.gemm(ones, ones.T, dtype=np.int8), [[127]], np.int8)


def test_int8_is_exact_until_something_needs_a_float(ck):
    a, b = A.astype(np.int8), B.astype(np.int8)
    check(ck.gemm(a, b, bias=2**30 + 1), exact(A @ B) + 2**30 + 1, np.int32)
    check(ck.gemm(a, b, bias=0.5), A @ B + 0.5)
    check(ck.gemm(a, b, alpha=0.5, bias=1), A @ B / 2 + 1)
    check(ck.gemm(a, b, C, beta=1, bias=1), A @ B + C + 1)
    check(ck.gemm(a, b, bias=1, b_scale=0.5), A @ B / 2 + 1)


@pytest.mark.parametrize("shape", [(6, 8), (7, 3), (2, 5, 4)])
def test_int4_weights(ck, shape):
    values = np.arange(math.prod(shape)).reshape(shape) % 16 - 8
    w, a = values.astype(ml.int4), whole(3, shape[-2], dtype=np.float16)
    constant = ck.constant(w)
    for weights in w, constant, ck.constant(w.mT).mT, constant[..., :]:
        check(ck.gemm(a, weights, b_scale=0.5), a @ values / 2, np.float16)
    check(constant.numpy(), values, ml.int4)


@pytest.mark.parametrize(
    ("subscripts", "a_shape", "b_shape"),
    [
        ("bik,bkj->bij", (2, 3, 4), (2, 4, 5)),
        ("abcd,dbe->eca", (2, 3, 4, 5), (5, 3, 2)),
        ("i,i", (5,), (5,)),
        ("i,j->ji", (2,), (3,)),
        (",i->i", (), (3,)),
    ],
)
def test_einsum(ck, subscripts, a_shape, b_shape):
    a, b = whole(*a_shape), whole(*b_shape, seed=1)
    want = np.einsum(subscripts, a, b)
    got = ck.einsum(subscripts, a, ck.constant(b))
    assert type(got) is type(want)
    check(got, want)
    out = np.zeros(want.shape, np.float16)
    assert ck.einsum(subscripts, a, b, out=out, precision="tf32") is out
    check(out, want, np.float16)


def test_grouped_with_empty_groups(ck):
    depths = [0, 8, 8, 0, 16]
    results = ck.gemm_grouped((np.ones((2, k), "f"), np.ones((k, 3), "f")) for k in depths)
    check(np.stack(results), [np.full((2, 3), k) for k in depths])
    assert ck.gemm_grouped([]) == []


def test_groups_have_arguments_of_their_own(ck):
    out = ck.zeros((4, 8))
    first, second, third = ck.gemm_grouped(
        [(A[0], ck.constant(B)), {"a": A, "b": B, "alpha": 3, "out": out}, (exact(A), B)], alpha=2
    )
    check(first, 2 * A[0] @ B)
    assert second is out
    check(out, 3 * A @ B)
    check(third, 2 * A @ B, np.float64)


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda ck: ck.gemm(A, A), "a's columns must equal b's rows"),
        (lambda ck: ck.gemm(A, B, beta=1), "c is absent"),
        (lambda ck: ck.gemm(A, B, activation="swish"), "'swish'; it must be one of identity, relu"),
        (lambda ck: ck.gemm(A, B, schedule=3), "schedule is 3; it must be one of auto"),
        (lambda ck: ck.gemm(A, B, splits=-1), "splits is -1"),
        (lambda ck: ck.gemm(A, B, a_scale=whole(4)), r"write scale\[:, None\]"),
        (lambda ck: ck.gemm(A, B, extras=[C]), "extras must hold pairs"),
        (lambda ck: ck.gemm(A, B, extras=[("divide", C)]), "one of add, multiply"),
        (lambda ck: ck.gemm(A, B, extras=[("add", C)] * 5), "5 extras; the most is 4"),
        (lambda ck: ck.gemm(exact(A), ck.constant(B)), "b is float32 and would need to be float64"),
        (lambda ck: ck.einsum("ik,kj->iz", A, B), "z"),
        (lambda ck: ck.gemm_grouped([(A, B), (A, A)]), "^group 1: .*a's columns"),
        (lambda ck: ck.gemm_grouped([(A, B), A]), "^group 1: it must be a pair"),
    ],
)
def test_refusals(ck, call, says):
    with refused(says):
        call(ck)


def test_a_misspelt_keyword(ck):
    with pytest.raises(TypeError, match="'b_scales'"):
        ck.gemm(A, B, b_scales=2)


def test_an_error_survives_pickling():
    error = pickle.loads(pickle.dumps(ckclient.Error("too much", "CK_ERR_LIMIT")))
    assert (type(error), str(error), error.status) == (ckclient.Error, "too much", "CK_ERR_LIMIT")


def test_an_axis_of_none_flattens(ck):
    x = whole(3, 4).T
    check(ck.sort(x, None), np.sort(x, None))
    check(ck.sort(x, None, values=-x)[1], -np.sort(x, None))
    check(ck.argsort(x, None), np.argsort(x, None, kind="stable"), np.int64)
    check(ck.topk(x, 5, None, largest=False)[0], np.sort(x, None)[:5])
    check(ck.nth_element(x, 7, None)[0], np.sort(x, None)[7:8])
    check(ck.cumsum(x, None), np.cumsum(x))
    check(ck.take(x, [7, -2], None), np.take(x, [7, -2]))
    check(ck.concat([x, x.T], None), np.concatenate([x, x.T], None))
    with refused("a softmax takes one axis"):
        ck.softmax(x, None)


@pytest.mark.parametrize("sought", [2.5, [1, 2.5], -1, 300, float("nan"), 2**70])
def test_numbers_are_not_truncated(ck, sought):
    with refused("x has a value that uint8 cannot hold"):
        ck.searchsorted(np.arange(5, dtype=np.uint8), sought)
