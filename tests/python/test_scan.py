"""Reductions, scans, selection and histograms, against NumPy."""

import itertools

import numpy as np
import pytest
from support import refused

TYPES = ["float16", "float32", "float64", "bool"] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]
SCANS = {"sum": np.cumsum, "product": np.cumprod}
SCANS |= {"min": np.minimum.accumulate, "max": np.maximum.accumulate}


def draw(*shape, dtype="float32"):
    """Integers fill their range, and floats are small and whole."""
    rng = np.random.default_rng(7)
    if np.dtype(dtype).kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.integers(-2, 3, shape).astype(dtype)


def same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def padded(values, length):
    return np.concatenate([values, np.zeros(length - len(values), values.dtype)])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", ["sum", "prod", "min", "max", "argmin", "argmax"])
def test_a_reduction_has_numpy_s_values_and_type(ck, name, dtype):
    x = draw(4, 3, 7, dtype=dtype).transpose(2, 0, 1)
    for axis in [0, -1] + ([] if name == "prod" else [None]):
        same(getattr(ck, name)(x, axis), getattr(np, name)(x, axis))


@pytest.mark.parametrize("axis", [(), (0, 2), (-1, 1), (0, 1, 2)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_any_axes_fold(ck, axis, keepdims):
    x = draw(4, 5, 6, dtype="int16")
    same(ck.sum(x, axis, keepdims=keepdims), x.sum(axis, keepdims=keepdims))
    same(ck.mean(x, axis, keepdims=keepdims), x.mean(axis, keepdims=keepdims))


def test_nan_wins_as_in_numpy(ck):
    x = np.array([[1, -np.nan, np.nan, np.inf], [0.0, -0.0, -1, -1]], "float32")
    for name in "min", "max", "argmin", "argmax":
        same(getattr(ck, name)(x, 1), getattr(np, name)(x, 1))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("fold", SCANS)
def test_a_scan_has_numpy_s_values_and_type(ck, fold, dtype):
    x = draw(5, 9, dtype=dtype)
    for axis in 0, -1:
        same(ck.scan(x, fold, axis), SCANS[fold](x, axis))


def test_segments_and_keys_start_afresh(ck):
    x, offsets = draw(9, 2, dtype="int32"), [0, 2, 2, 7, 9]
    pieces = [x[begin:end] for begin, end in itertools.pairwise(offsets)]
    sums = np.concatenate([each.cumsum(0) for each in pieces])
    keys = np.repeat([5.0, 0, np.nan, 5], np.diff(offsets))
    same(ck.segmented_reduce(x, offsets), np.array([each.sum(0) for each in pieces]))
    same(ck.cumsum(x, 0, offsets=offsets), sums)
    same(ck.cumsum(x, 0, keys=keys, exclusive=True), sums - x)
    totals, firsts, count = ck.reduce_by_key(x[:, 0], keys, "max")
    same(totals, padded(np.maximum.reduceat(x[:, 0], [0, 2, 7]), 9))
    same(firsts[:count], np.array([5, np.nan, 5]))


@pytest.mark.parametrize("dtype", TYPES)
def test_selections_and_differences(ck, dtype):
    x = np.repeat(draw(40, dtype=dtype), np.arange(40) % 3)
    flags = draw(len(x)) > 0
    starts = np.flatnonzero(np.append(True, x[1:] != x[:-1]))
    cases = [
        (ck.select(x, flags), [x[flags]], flags.sum()),
        (ck.partition(x, flags), [np.append(x[flags], x[~flags][::-1])], flags.sum()),
        (ck.unique(x), [x[starts]], len(starts)),
        (ck.run_length_encode(x), [x[starts], np.diff(starts, append=len(x))], len(starts)),
    ]
    for (*lists, count), wanted, length in cases:
        assert count == length
        for got, want in zip(lists, wanted, strict=True):
            same(got, padded(want, len(x)))
    same(ck.adjacent_difference(x), np.diff(x, prepend=np.zeros(1, dtype)))


@pytest.mark.parametrize(("bins", "span"), [(7, (0, 343)), (100, (-3.3, 6.7)), (1, (2, 3))])
def test_a_histogram_has_numpy_s_edges(ck, bins, span):
    edges = np.linspace(*span, bins + 1)
    x = np.stack([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    same(ck.histogram(x, bins, span), np.histogram(x, bins, span)[0])
    same(ck.histogram(x, edges**3), np.histogram(x, edges**3)[0])


def test_a_program_takes_any_length(ck):
    b = ck.builder()
    x = b.input("x", "float32", [b.size("n", 64), 4])
    values, count = b.unique(b.argmax(b.cumsum(x), 1))
    for name, value in ("mean", b.mean(x, 0)), ("values", values), ("count", count):
        b.output(name, value)
    program = b.build()
    for rows in 1, 32:
        given = draw(rows, 4)
        got = program(x=given)
        best = [key for key, _ in itertools.groupby(given.cumsum(1).argmax(1))]
        same(got["mean"], given.mean(0))
        assert got["values"][: got["count"]].tolist() == best


X = np.ones(4, "float32")
REFUSALS = {
    "axis is 1, but x has 1 axes": lambda ck: ck.sum(X, 1),
    "names an axis twice": lambda ck: ck.sum(X, (0, -1)),
    "so it has no axis 2": lambda ck: ck.cumsum(X, 2),
    "its sum must be a float, not i32": lambda ck: ck.sum(X, dtype="int32"),
    "its max must be of the same type": lambda ck: ck.max(X, dtype="float64"),
    "no arg_max of no elements": lambda ck: ck.argmax(X[:0]),
    "fold is mean: it must be sum": lambda ck: ck.scan(X, "mean"),
    "both offsets and keys": lambda ck: ck.cumsum(X, offsets=[0], keys=X),
    "keys has 3 elements, and x has 4": lambda ck: ck.reduce_by_key(X, X[:3]),
    "offsets is f32: it must be i32 or i64": lambda ck: ck.segmented_reduce(X, X),
    "offsets is empty": lambda ck: ck.segmented_reduce(X, []),
    "flags is f32: it must be bool": lambda ck: ck.select(X, X),
    "it must have rank 1": lambda ck: ck.unique(X.reshape(2, 2)),
    "which needs a range": lambda ck: ck.histogram(X, 3),
    "there are 0 bins": lambda ck: ck.histogram(X, X[:1]),
    "they must span a finite range": lambda ck: ck.histogram(X, 3, (1, np.nan)),
    "too narrow for f64": lambda ck: ck.histogram(X, 1000, (1e16, 1e16 + 8)),
}


@pytest.mark.parametrize("says", REFUSALS)
def test_a_refusal_names_its_cause(ck, says):
    with refused(says):
        REFUSALS[says](ck)
