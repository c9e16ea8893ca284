"""Sizes at which the cpu backend divides an op among threads, or goes a block at a time."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import check, exact, whole


def lying_as(ck, matrix):
    """A shared copy with the same order."""
    return ck.array(matrix) if matrix.flags.c_contiguous else ck.array(matrix.T).T


@pytest.mark.parametrize("m", [1, 3, 8, 9, 600])
@pytest.mark.parametrize("n", [17, 1030])
@pytest.mark.parametrize("order", "CF")
def test_products(ck, m, n, order):
    a, b = np.array(whole(m, 530), order=order), np.array(whole(530, n, seed=1), order=order)
    c, bias = whole(m, n, seed=2), whole(n)
    got = ck.gemm(a, ck.constant(b), c, alpha=2, beta=3, bias=bias, activation="relu")
    check(got, np.maximum(2 * exact(a) @ b + 3 * c + bias, 0))


@pytest.mark.parametrize("m", [1, 2, 8, 9, 32, 33])
def test_products_of_few_rows(ck, m):
    for n, k, a_order, b_order in itertools.product([5, 75, 530], [31, 32, 550], "CF", "CF"):
        a, b = np.array(whole(m, k), order=a_order), np.array(whole(k, n, seed=1), order=b_order)
        check(ck.gemm(lying_as(ck, a), lying_as(ck, b)), exact(a) @ b)


def test_batched_products(ck):
    a, b = whole(37, 30, 41), whole(37, 41, 23)
    check(ck.gemm(a, b), a @ b)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("window", "groups"), [(1, 1), (3, 1), (3, 2), (5, 12)])
def test_convolutions(ck, channels_last, window, groups):
    x, w = whole(2, 12, 45, 38), whole(12, 12 // groups, window, window)
    margin = window // 2
    padded = np.pad(x, [(0, 0), (0, 0), (margin, margin), (margin, margin)])
    windows = sliding_window_view(padded, (window, window), (2, 3))
    want = np.einsum(
        "ngchwij,gfcij->ngfhw",
        windows.reshape(2, groups, -1, *windows.shape[2:]),
        w.reshape(groups, -1, *w.shape[1:]),
    ).reshape(x.shape)
    given = ck.array(x.transpose(0, 2, 3, 1).copy()).transpose(0, 3, 1, 2) if channels_last else x
    check(ck.conv(given, w, padding=margin, groups=groups), want)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_folds(ck, dtype, axis):
    x = whole(3, 150, 1100, dtype=dtype)
    wide = np.float32 if dtype == np.float32 else np.int64
    check(ck.sum(x, axis), x.sum(axis), wide)
    check(ck.cumsum(x, axis), x.cumsum(axis), wide)
    check(ck.cumsum(x, axis, exclusive=True), x.cumsum(axis) - x, wide)
    noisy = (x + np.random.default_rng(0).integers(-999, 999, x.shape)).astype(dtype)
    check(ck.min(noisy, axis), noisy.min(axis), dtype)
    check(ck.argmax(noisy, axis), noisy.argmax(axis), np.int64)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("shape", "axis"), [((21, 1100), 0), ((2, 30, 40), 1), ((1100, 19), 1), ((30, 20), 1)]
)
def test_extremes_side_by_side(ck, dtype, shape, axis):
    edges = np.array([-np.inf, -1, -0.0, 0, 1, np.inf, np.nan], dtype)
    for chances in [1, 5, 5, 5, 5, 1, 1], [20, 1, 1, 1, 0, 0, 0], [0, 0, 1, 1, 1, 20, 0]:
        x = np.random.default_rng(0).choice(edges, shape, p=np.divide(chances, sum(chances)))
        for name in "max", "min":
            places = getattr(x, f"arg{name}")(axis, keepdims=True)
            check(getattr(ck, f"arg{name}")(x, axis), places.squeeze(axis), np.int64)
            want = np.take_along_axis(x, places, axis).squeeze(axis)
            assert getattr(ck, name)(x, axis).tobytes() == want.tobytes()


@pytest.mark.parametrize("width", [2, 19, 20, 33, 4097])
def test_sums_of_rows(ck, width):
    x = whole(530, width)
    check(ck.sum(x, 1), x.sum(1))
    check(ck.cumsum(x, 1), x.cumsum(1))


def test_the_first_nan_wins_in_any_block(ck):
    x = whole(3, 9000)
    x[0, [4700, 8500]] = x[1, 8999] = np.nan
    for given in x, ck.array(np.repeat(x, 2, 1))[:, ::2]:
        check(ck.argmin(given, 1), x.argmin(1), np.int64)
        check(ck.max(given, 1), x.max(1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extremes_of_every_sign_and_size(ck, dtype):
    kinds = np.finfo(dtype)
    sizes = np.array([0, kinds.smallest_subnormal, 1, kinds.max, np.inf, np.nan], dtype)
    edges = np.concatenate([sizes, -sizes])
    x = np.repeat(edges, len(edges) * 700).reshape(-1, 700)
    x[:, 530] = np.tile(edges, len(edges))
    check(ck.max(x, 1), x.max(1), dtype)
    check(ck.min(x, 1), x.min(1), dtype)
    check(ck.argmax(x, 1), x.argmax(1), np.int64)
    check(ck.argmin(x, 1), x.argmin(1), np.int64)


@pytest.mark.parametrize("apart", [1, 2])
def test_every_half_and_the_ties_between(ck, apart):
    def spaced(values):
        return ck.array(np.repeat(values, apart))[::apart]

    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = np.append((finite[:-1] + finite[1:]) / 2, np.float32([-65520, 65520]))
    floats = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)])
    with np.errstate(over="ignore", invalid="ignore"):
        check(ck.cast(spaced(halves), "float32"), halves)
        out = spaced(np.zeros(len(floats), np.float16))
        check(ck.cast(floats, "float16", out=out), floats.astype(np.float16), np.float16)


@pytest.mark.parametrize("k", [1, 20, 700])
@pytest.mark.parametrize("trend", [0, 1, -1])
def test_top_k_keeps_the_first_among_equals(ck, k, trend):
    x = whole(5, 9000) + np.arange(9000, dtype=np.float32) // 50 * trend
    check(ck.topk(x, k)[1], np.argsort(-x, kind="stable")[:, :k], np.int64)


@pytest.mark.parametrize("width", [7, 130, 1031])
def test_rows_and_maps_in_place(ck, width):
    x = whole(200_000 // width, width)
    powers = np.exp(exact(x))
    want = powers / powers.sum(1, keepdims=True)
    np.testing.assert_allclose(ck.softmax(x), want, rtol=1e-6)
    np.testing.assert_allclose(ck.log_softmax(x), np.log(want), rtol=1e-6, atol=1e-6)
    shared = ck.array(x)
    ck.map(lambda a, b: a * b + a, shared, x[0], out=shared)
    check(shared, x * x[0] + x)
    check(ck.permute(x, (1, 0)), x.T)


def test_softmax_of_rows_that_do_not_adjoin(ck):
    x = whole(5, 70, 24)
    x[1, 3, 5:], x[2, 4], x[3, 5, 6], x[4, 6, 7] = -np.inf, -np.inf, np.nan, np.inf
    with np.errstate(invalid="ignore"):
        powers = np.exp(exact(x) - x.max(2, keepdims=True))
        want = powers / powers.sum(2, keepdims=True)
    shared = ck.array(x)
    for part in np.s_[:], np.s_[:, :50], np.s_[:, ::2]:
        np.testing.assert_allclose(ck.softmax(shared[part]), want[part], rtol=1e-6)
    for part in np.s_[:, :50], np.s_[:, 50::2]:
        ck.softmax(shared[part], out=shared[part])
        x[part] = want[part]
        np.testing.assert_allclose(shared, x, rtol=1e-6)


@pytest.mark.parametrize("width", [1, 24, 2100])
def test_log_softmax_keeps_what_the_largest_would_swamp(ck, width):
    x = whole(70, width)
    x[1, -1], x[2, 1:], x[3], x[4, 0], x[5, 0] = 60, -np.inf, -np.inf, np.nan, np.inf
    with np.errstate(invalid="ignore"):
        shifted = exact(x) - x.max(1, keepdims=True)
        want = shifted - np.log1p(np.sort(np.exp(shifted))[:, :-1].sum(1, keepdims=True))
    want[3:6] = np.nan
    np.testing.assert_allclose(ck.log_softmax(x), want, rtol=1e-6)


@pytest.mark.parametrize("width", [1, 24, 2100])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:, :50], np.s_[:, ::2]])
def test_norms_of_dense_rows(ck, width, part):
    x, residual = ck.array(whole(3, 70, width) + 1000)[part], whole(3, 70, width, seed=1)[part]
    scale, bias = whole(width, seed=2), whole(width, seed=3)
    root = np.sqrt((exact(x) ** 2).mean(2, keepdims=True) + 1e-5)
    np.testing.assert_allclose(ck.rms_norm(x, scale), x / root * scale, rtol=1e-6)
    both = exact(x) + residual
    plain = (both - both.mean(2, keepdims=True)) / np.sqrt(both.var(2, keepdims=True) + 1e-5)
    ck.layer_norm(x, scale, bias, residual=residual, out=x)
    np.testing.assert_allclose(x, plain * scale + bias, atol=1e-4)


def test_folds_of_short_rows_that_span_axes(ck):
    x = ck.array(whole(7, 90, 5, 8))[:, ::3]
    check(ck.sum(x, (2, 3)), x.sum((2, 3)))
    check(ck.min(x, (2, 3)), x.min((2, 3)))
    check(ck.mean(x, (2, 3)), exact(x).mean((2, 3)).astype(np.float32))


def test_softmax_takes_exponentials_to_an_ulp(ck):
    """Beside a 0 these are too small to change the sum, so they come out as they are."""
    x = np.zeros((100_000, 2), np.float32)
    x[:, 1] = np.linspace(-87, -18, len(x))
    want = np.exp(exact(x[:, 1])).astype(np.float32)
    np.testing.assert_array_max_ulp(ck.softmax(x)[:, 1], want, 1)
    x[:, 1] = -np.geomspace(104, 3e38, len(x))
    check(ck.softmax(x), x == 0)
