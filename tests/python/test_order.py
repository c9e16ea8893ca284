"""Sorting, merging, top-k and searching, against NumPy."""

import os

import ml_dtypes
import numpy as np
import pytest
from support import refused

SEED = int(os.environ.get("CKD_TEST_SEED", "1"))
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FP8 = ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"]
FLOATS = ["float16", "float32", "float64", ml_dtypes.bfloat16]
TYPES = [*INTEGERS, *FLOATS, *(getattr(ml_dtypes, f"float8_{name}") for name in FP8)]
ORDERS = [{}, {"descending": True}, {"descending": True, "nan_is_largest": True}]


@pytest.fixture
def keys():
    """Makes arrays of any bits, with ties, both zeros, and NaNs of both signs."""
    print(f"CKD_TEST_SEED={SEED}")
    random = np.random.default_rng(SEED)

    def make(dtype, *shape):
        size = np.dtype(dtype).itemsize
        sign, count = 1 << 8 * size - 1, int(np.prod(shape))
        drawn = np.frombuffer(random.bytes(size * (count // 2 + 1)), f"u{size}")
        edges = np.array([0, sign, sign - 1, 2 * sign - 1] * (count // 30 + 1), f"u{size}")
        return random.choice(np.concatenate([drawn, edges]), shape).view(dtype)

    return make


def comparable(x, descending=False, nan_is_largest=False):
    """Keys of one of NumPy's own types, whose ascending order is the one asked for."""
    if x.dtype.kind in "iu":
        return ~x if descending else x
    with np.errstate(invalid="ignore"):
        wide = x.astype(np.float64)
    if nan_is_largest:
        return -np.unique(wide, return_inverse=True)[1].reshape(x.shape)
    return -wide if descending else wide


def argsort(x, axis=-1, **order):
    return np.argsort(comparable(x, **order), axis, kind="stable")


def same(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert got.tobytes() == want.tobytes()


@pytest.mark.parametrize("order", ORDERS, ids=str)
@pytest.mark.parametrize("dtype", TYPES, ids=lambda dtype: np.dtype(dtype).name)
def test_every_op_orders_as_numpy_does(ck, keys, dtype, order):
    x, payload = keys(dtype, 700), keys("float16", 700)
    want = argsort(x, **order)
    same(ck.argsort(x, **order), want)
    same(ck.sort(x, **order), x[want])
    same(ck.sort(x, values=payload, **order)[1], payload[want])

    flags = {"largest": "descending" in order, "nan_is_largest": "nan_is_largest" in order}
    top, indices = ck.topk(x, 90, **flags)
    same(top, x[want[:90]])
    same(indices, want[:90])
    for n in (0, 350, -1):
        same(ck.nth_element(x, n, **order)[1], want[[n]])

    a, b = argsort(x[:300], **order), 300 + argsort(x[300:], **order)
    merged, origins = ck.merge(x[a], x[b], values=(a, b), **order)
    same(merged, x[want])
    same(origins, want)

    ranks = comparable(x, **order)
    for side in ("left", "right"):
        same(ck.searchsorted(x[a], x, side, **order), np.searchsorted(ranks[a], ranks, side))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_along_an_axis(ck, keys, axis):
    x = keys("float32", 65, 5, 64).transpose(1, 2, 0)
    want = argsort(x, axis)
    ordered, indices = ck.sort(x, axis, return_indices=True, index_dtype="int32")
    same(ordered, np.take_along_axis(x, want, axis))
    same(indices, want.astype("int32"))
    same(ck.topk(x, 3, axis, largest=False)[1], want.take(range(3), axis))
    same(ck.nth_element(x, 2, axis)[0], ordered.take([2], axis))
    same(ck.merge(ordered, ordered, axis), ck.sort(np.concatenate([ordered] * 2, axis), axis))


@pytest.mark.parametrize(("dtype", "begin", "end"), [("uint64", 32, 64), ("uint16", 3, 12)])
def test_a_range_of_bits(ck, keys, dtype, begin, end):
    x = keys(dtype, 5000)
    same(ck.argsort(x, bits=(begin, end)), argsort(x >> begin & (1 << end - begin) - 1))


@pytest.mark.parametrize("offsets", [[0, 3, 3, 200, 500], [70, 71], [-9, 100, 2**31 - 1], []])
def test_segments(ck, keys, offsets):
    x, cuts = keys("float32", 2, 500), np.array(offsets, "int32")
    segments = np.searchsorted(cuts, np.arange(500), "right")
    want = np.stack([np.lexsort((comparable(row), segments)) for row in x])
    same(ck.argsort(x, offsets=cuts), want)
    same(ck.sort(x, offsets=cuts.astype("int64")), np.take_along_axis(x, want, 1))


def test_searching_rows_and_numbers(ck, keys):
    rows, x = np.sort(keys("int16", 3, 40)), keys("int16", 3, 9)
    want = np.stack([np.searchsorted(*pair) for pair in zip(rows, x, strict=True)])
    same(ck.searchsorted(rows, x, index_dtype="int32"), want.astype("int32"))
    assert ck.searchsorted(rows[0], 7) == np.searchsorted(rows[0], 7)


def test_in_a_program_with_named_sizes(ck, keys):
    b = ck.builder()
    rows, k = b.size("rows", 8), b.size("k", 8)
    b.input("like", "uint8", [k])
    top, indices = b.topk(b.input("x", "int32", [rows, 50]), k)
    for name, value in zip("ab", b.sort(indices, values=top), strict=True):
        b.output(name, value)
    program = b.build()
    for count, wanted in [(3, 5), (8, 1), (0, 2)]:
        x = keys("int32", count, 50)
        got = program(x=x, like=np.zeros(wanted, "uint8"))
        same(got["a"], np.sort(argsort(x, descending=True)[:, :wanted]))
        same(got["b"], np.take_along_axis(x, got["a"], 1))


X, N = np.zeros((2, 5), "float32"), np.zeros((2, 5), "int16")
REFUSALS = {
    "keys is bool": lambda ck: ck.sort(X > 0),
    "has no axis 2": lambda ck: ck.sort(X, 2),
    r"values is \[5, 2\] and keys is \[2, 5\]": lambda ck: ck.sort(X, values=X.T),
    "values or indices, not both": lambda ck: ck.sort(X, values=X, return_indices=True),
    "a range of bits needs integers": lambda ck: ck.sort(X, bits=(0, 8)),
    r"bits \[4, 17\) are no range of i16": lambda ck: ck.sort(N, bits=(4, 17)),
    r"bits is \(0, 0\)": lambda ck: ck.sort(N, bits=(0, 0)),
    "offsets is f32 of rank 1": lambda ck: ck.sort(X, offsets=X[0]),
    "index_type is u8": lambda ck: ck.argsort(X, index_dtype="uint8"),
    "k is 6, and x has only 5 along axis 1": lambda ck: ck.topk(X, 6),
    "k is -1": lambda ck: ck.topk(X, -1),
    "n is -6, and x has only 5": lambda ck: ck.nth_element(X, -6),
    "a is f32 and b is i16": lambda ck: ck.merge(X, N),
    "may differ only along axis 1": lambda ck: ck.merge(X, X[:1]),
    "a_values is f32 and b_values is i16": lambda ck: ck.merge(X, X, values=(X, N)),
    "b_values is absent": lambda ck: ck.merge(X, X, values=(X, None)),
    "values must be a pair": lambda ck: ck.merge(X, X, values=X),
    "sorted is f32 and x is i16": lambda ck: ck.searchsorted(X, N),
    "may differ only along the last axis": lambda ck: ck.searchsorted(X, X[:1]),
    "side is 'middle'": lambda ck: ck.searchsorted(X, X, "middle"),
}


@pytest.mark.parametrize("says", REFUSALS)
def test_refusals(ck, says):
    with refused(says):
        REFUSALS[says](ck)
