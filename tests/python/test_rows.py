"""Maps, softmax, the norms, gather and pad, against NumPy."""

import itertools
import math
import operator

import ml_dtypes
import numpy as np
import pytest
from support import check, refused, whole

from ckclient import fn

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
AWKWARD = [0, -0.0, 1, -1, 2, 0.5, -2.5, 1.5, 1e-3, 7.25, -19, 60, 1e6, np.inf, -np.inf, np.nan]
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def noise(*shape, dtype="float32"):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def near(got, want, dtype="float32"):
    assert got.dtype == dtype
    step = float(ml_dtypes.finfo(got.dtype).eps)
    np.testing.assert_allclose(got.astype("float64"), want, 8 * step, 8 * step, strict=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


UNARY = {
    operator.neg: np.negative,
    abs: np.abs,
    fn.sign: np.sign,
    fn.reciprocal: np.reciprocal,
    fn.sqrt: np.sqrt,
    fn.rsqrt: lambda x: 1 / np.sqrt(x),
    fn.exp: np.exp,
    fn.log: np.log,
    fn.sin: np.sin,
    fn.cos: np.cos,
    fn.erf: erf,
    fn.floor: np.floor,
    fn.ceil: np.ceil,
    fn.rint: np.rint,
    fn.relu: lambda x: np.maximum(x, 0),
    fn.gelu: lambda x: x / 2 * erfc(-x / math.sqrt(2)),
    fn.gelu_tanh: lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    fn.silu: lambda x: x * sigmoid(x),
    fn.sigmoid: sigmoid,
    fn.tanh: np.tanh,
    fn.softplus: lambda x: np.logaddexp(x, 0),
}
OPERATORS = [operator.add, operator.sub, operator.mul, operator.mod]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
BINARY = {each: each for each in OPERATORS + COMPARISONS} | {
    fn.minimum: np.minimum,
    fn.maximum: np.maximum,
    fn.fmod: np.fmod,
}


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_of_floats(ck, dtype):
    x = np.array(AWKWARD, dtype)
    for ours, theirs in UNARY.items():
        near(ck.map(ours, x), theirs(x.astype("float64")).astype(dtype).astype("float64"), dtype)
    for ours, theirs in (BINARY | {operator.truediv: np.divide}).items():
        want = theirs(x, x[:, None])
        check(ck.map(ours, x, x[:, None]), want, want.dtype)
    near(ck.map(operator.pow, x, x[:, None]), (x ** x[:, None]).astype("float64"), dtype)
    check(ck.map(fn.is_nan, x), np.isnan(x), bool)
    check(ck.map(fn.is_infinite, x), np.isinf(x), bool)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_functions_of_integers(ck, dtype):
    limits = np.iinfo(dtype)
    x = np.append(
        np.array([0, 1, 2, 7, -1, -7]).astype(dtype), np.array([limits.min, limits.max], dtype)
    )
    bitwise = {each: each for each in (operator.and_, operator.or_, operator.xor)}
    for ours, theirs in (BINARY | bitwise).items():
        np.testing.assert_array_equal(
            ck.map(ours, x, x[:, None]), theirs(x, x[:, None]), strict=True
        )
    for ours, theirs in [
        (operator.invert, ~x),
        (abs, abs(x)),
        (fn.sign, np.sign(x)),
        (lambda a: a**5, x**5),
    ]:
        np.testing.assert_array_equal(ck.map(ours, x), theirs, strict=True)


def test_integers_combine_and_cast_as_in_numpy(ck):
    for one, other in itertools.product([*INTEGERS, "bool"], repeat=2):
        a, b = np.array([-100, -1, 0, 3, 70000]).astype(one), np.arange(5).astype(other)
        np.testing.assert_array_equal(ck.map(operator.add, a, b), a + b, strict=True)
        np.testing.assert_array_equal(ck.cast(a, other), a.astype(other), strict=True)


@pytest.mark.parametrize(
    ("function", "operand", "result"),
    [
        (lambda a: a * 0.5, "float16", "float16"),
        (lambda a: a * 0.5, "int64", "float32"),
        (lambda a: a + 1, "uint8", "uint8"),
        (lambda a: a + 300, "uint8", "int64"),
        (lambda a: a + 1, "bool", "int64"),
        (lambda a: a * np.float32(2), "float16", "float32"),
        (lambda a: a / a, "int32", "float32"),
        (lambda a: a + a.astype(ml_dtypes.bfloat16), "float16", "float32"),
        (lambda a: fn.where(a > 0, a, 0), "float16", "float16"),
        (fn.exp, "int8", "float32"),
    ],
)
def test_the_type_of_a_result(ck, function, operand, result):
    assert ck.map(function, np.ones(2, operand)).dtype == result


def test_constants_keep_their_precision(ck):
    check(ck.map(lambda a: a * 0.1, np.ones(1)), [0.1], "float64")
    assert ck.map(lambda a: a + (2**62 + 1), np.ones(1, "int64"))[0] == 2**62 + 2
    check(ck.map(lambda a: 7 / a + a / 2, np.array([2, 1])), [4.5, 7.5])


@pytest.mark.parametrize(
    "dtype", ["float16", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, "int16", "bool"]
)
def test_casts_of_floats(ck, dtype):
    x = noise(1000) * 30
    check(ck.cast(x, dtype), x.astype(dtype), dtype)
    check(ck.cast(x.astype(dtype), "float64"), x.astype(dtype), "float64")


def test_broadcasting_and_indices(ck):
    a, b = whole(70, 1, 3).T, whole(301, 1)
    check(ck.map(lambda a, b: a * b - fn.index(-2), a, b), a * b - np.arange(301)[:, None])
    check(ck.map(lambda: fn.index(-1) <= fn.index(-2), shape=(4, 5)), np.tri(4, 5), bool)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_softmax(ck, axis, dtype):
    x = noise(700, 3, 5, dtype=dtype).T * 4
    x[0, 0, :600] = -np.inf
    shifted = x.astype("float64") - x.max(axis, keepdims=True)
    total = np.exp(shifted).sum(axis, keepdims=True)
    near(ck.softmax(x, axis), np.exp(shifted) / total, dtype)
    near(ck.log_softmax(x, axis), shifted - np.log(total), dtype)


def normalised(x, axes, centres=True):
    x = x.astype("float64")
    x = x - centres * x.mean(axes, keepdims=True)
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + 1e-5)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_norms(ck, dtype):
    x, residual = noise(2, 6, 9, 40, dtype=dtype), noise(6, 1, 40, dtype=dtype)
    total = x.astype("float64") + residual
    scale, bias = noise(9, 40, dtype=dtype), noise(40, dtype=dtype)
    near(ck.layer_norm(x, scale, bias, axis=2), normalised(x, (2, 3)) * scale + bias, dtype)
    y, kept = ck.rms_norm(x, bias, residual=residual, keep_sum=True)
    near(y, normalised(total, -1, centres=False) * bias, dtype)
    near(kept, total, dtype)

    scale, bias, mean, variance = abs(noise(4, 6, dtype=dtype)) + 1
    wide = [each.astype("float64")[:, None, None] for each in (scale, bias, mean, variance)]
    want = normalised(total.reshape(2, 3, -1), -1).reshape(x.shape) * wide[0] - wide[1]
    near(
        ck.group_norm(x, 3, scale, -bias, residual=residual, activation="relu"),
        np.maximum(want, 0),
        dtype,
    )
    want = (x - wide[2]) / np.sqrt(wide[3] + 0.5) * wide[0] + wide[1]
    near(ck.batch_norm(x, mean, variance, scale, bias, epsilon=0.5), want, dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("groups", [1, 4, 12])
def test_a_group_norm_with_its_channels_last(ck, dtype, groups):
    x, residual = noise(2, 2, 19, 23, 12, dtype=dtype).transpose(0, 1, 4, 2, 3)
    scale = noise(12, dtype=dtype)
    total = (x.astype("float64") + residual).reshape(2, groups, -1)
    want = normalised(total, -1).reshape(x.shape) * scale[:, None, None]
    for other in residual, residual.copy():
        near(ck.group_norm(x, groups, scale, residual=other, out=np.empty_like(x)), want, dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
@pytest.mark.parametrize("length", [1, 3, 19, 200, 700])
def test_a_map_over_short_rows_that_broadcast(ck, dtype, length):
    x = whole(3, 211, length + 2, dtype=dtype)
    dense = x[..., :length].copy()
    others = dense, dense[:, :1], dense[0, :, :1], ck.array(x)[..., 1:-1]
    for other, out in itertools.product(others, [ck.array(dense), ck.array(x)[..., 2:]]):
        ck.map(lambda a, b: a * b + fn.index(-1), dense, other, out=out)
        check(out, dense * other + np.arange(length), dtype)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather(ck, axis):
    x = noise(5, 4, 6)
    for each, indices in itertools.product(
        [x, x.T], [-4, [3, -1, 0], whole(2, 7, dtype="int8"), []]
    ):
        check(ck.take(each, indices, axis), np.take(each, indices, axis))
    indices = np.argsort(x, axis)
    check(ck.take_along_axis(x, indices, axis), np.sort(x, axis))
    with refused("gather: indices has a value outside", "CK_ERR_RANGE"):
        ck.take(x, [0, 6], axis)
    check(ck.take(x, [0], axis), np.take(x, [0], axis))


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("widths", [2, (0, 9), [(1, 0), (0, 0), (11, 2)], [(0, 0), (2, 1), (0, 0)]])
def test_pad(ck, mode, widths):
    for x in (noise(3, 1, 5), noise(4, 3, 2).T):
        check(ck.pad(x, widths, mode), np.pad(x, widths, mode))


def test_a_program_of_them_takes_any_length(ck):
    table, scale = noise(50, 16), noise(16)
    b = ck.builder()
    tokens = b.input("tokens", "int64", [b.size("n", 64)])
    x = b.map(lambda a: a + fn.index(-2), b.take(table, tokens))
    b.output("y", b.pad(b.rms_norm(x, scale), [(1, -1), (0, 0)], value=3))
    program = b.build()
    for count in (1, 7):
        picks = np.arange(count) * 3
        want = normalised(table[picks] + np.arange(count)[:, None], -1, centres=False) * scale
        near(program(tokens=picks)["y"], np.vstack([np.full(16, 3), want[:-1]]))


X = np.ones((2, 6, 3), "float32")
REFUSALS = [
    (
        lambda ck: ck.map(operator.add, X, X[0, :, 0]),
        r"operand 1 is \[6\], which does not broadcast with \[2, 6, 3\]",
    ),
    (lambda ck: ck.map(operator.and_, X, X), r"node 2 \(and\): it does not take f32"),
    (lambda ck: ck.map(operator.neg, X > 0), "does not take bool"),
    (
        lambda ck: ck.map(lambda a: fn.index(-4), X),
        "reads axis 3 from the last, but the result has rank 3",
    ),
    (lambda ck: ck.map(lambda a: sum([a] * 30), X), "more than 24 nodes"),
    (lambda ck: ck.map(lambda a: a if a > 0 else 0, X), "no truth value"),
    (lambda ck: ck.map(lambda a: a + X, X), "pass arrays as operands"),
    (lambda ck: ck.softmax(X, 3), "has no axis 3"),
    (lambda ck: ck.softmax(X.astype("int32")), "x is i32: it must be f16"),
    (lambda ck: ck.softmax(X, dtype="int8"), "the result is i8"),
    (lambda ck: ck.layer_norm(X, X[0, :, 0]), r"scale is \[6\], which does not broadcast to x's"),
    (lambda ck: ck.layer_norm(X, epsilon=-1), "epsilon is -1"),
    (lambda ck: ck.rms_norm(X, keep_sum=True), "needs a residual"),
    (lambda ck: ck.group_norm(X, 4), "6 channels, which do not divide into 4 groups"),
    (lambda ck: ck.group_norm(X, 0), "groups is 0"),
    (lambda ck: ck.batch_norm(X, X[0, 0], X[0, 0]), r"mean is \[3\].* must be \[channels\]"),
    (lambda ck: ck.batch_norm(X, None, None), "needs a mean and a variance"),
    (lambda ck: ck.take(X, X), "indices is f32"),
    (lambda ck: ck.take_along_axis(X, np.zeros((3, 1, 1), int)), "longer than x's .* along axis 0"),
    (lambda ck: ck.pad(X, (-2, -1)), "2 elements along axis 0: it cannot lose 3"),
    (lambda ck: ck.pad(X[:0], 1, "edge"), "only a constant can pad it"),
    (lambda ck: ck.pad(X, [(1, 1)] * 2), "widths is"),
]


@pytest.mark.parametrize(("call", "says"), REFUSALS)
def test_refusals(ck, call, says):
    with refused(says):
        call(ck)
