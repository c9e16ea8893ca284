"""Pools and depthwise convolutions that the cpu backend takes along their rows."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import check, exact, whole

# The shape of x; then the window, stride, padding and dilation on each axis.
SWEEPS = {
    "one tile": ((2, 9, 13, 14), (3, 3), (1, 1), (1, 1), (1, 1)),
    "uneven bands": ((1, 9, 101, 70), (5, 3), (1, 1), (2, 0), (1, 1)),
    "stride of two": ((2, 9, 75, 91), (3, 3), (2, 2), (1, 1), (1, 1)),
    "unlike axes": ((1, 9, 40, 77), (2, 4), (2, 3), (1, 2), (3, 2)),
    "gaps between windows": ((1, 3, 30, 70), (1, 2), (3, 5), (0, 0), (1, 1)),
    "several tiles across": ((1, 2, 9, 1300), (3, 3), (1, 2), (1, 1), (1, 1)),
    "one axis": ((2, 9, 1500), (7,), (1,), (3,), (2,)),
    "rows shorter than a vector": ((2, 3, 6, 5), (3, 3), (1, 1), (1, 1), (1, 1)),
    "the most taps": ((1, 2, 30, 30), (16, 16), (1, 1), (0, 0), (1, 1)),
    "too many taps": ((1, 2, 30, 30), (16, 17), (1, 1), (0, 0), (1, 1)),
    "the most that a tile holds": ((1, 2, 70, 128), (2, 1), (1, 1), (0, 0), (63, 1)),
    "more than a tile holds": ((1, 2, 70, 128), (2, 1), (1, 1), (0, 0), (64, 1)),
}
each_sweep = pytest.mark.parametrize("sweep", SWEEPS.values(), ids=SWEEPS)


def windows(x, window, stride, padding, dilation, fill=0):
    """As [n, channels, space, taps]."""
    padded = np.pad(exact(x), [(0, 0), (0, 0), *((p, p) for p in padding)], constant_values=fill)
    spans = [(w - 1) * d + 1 for w, d in zip(window, dilation, strict=True)]
    every = sliding_window_view(padded, spans, range(2, x.ndim))
    taken = every[(..., *(slice(None, None, step) for step in stride + dilation))]
    return taken.reshape(*taken.shape[: x.ndim], -1)


def depthwise(x, w, *sweep):
    return np.einsum("nc...t,ct->nc...", windows(x, *sweep), exact(w).reshape(len(w), -1))


def zeroed(ck, like, dtype=np.float32):
    """A result with its channels first."""
    return ck.array(np.zeros(like.shape, dtype))


@each_sweep
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_depthwise(ck, sweep, dtype):
    shape, window, *rest = sweep
    x, w = whole(*shape, dtype=dtype), whole(shape[1], 1, *window, dtype=dtype)
    bias = whole(shape[1], dtype=dtype)
    want = depthwise(x, w, window, *rest)
    check(ck.conv(x, w, None, *rest, len(w), out=zeroed(ck, want, dtype)), want, dtype)
    got = ck.conv(x, w, bias, *rest, len(w), activation="relu", out=zeroed(ck, want, dtype))
    check(got, np.maximum(want + bias.reshape(-1, *[1] * len(window)), 0), dtype)


@each_sweep
@pytest.mark.parametrize(("channels", "pitch"), [(8, 8), (100, 100), (8, 9)])
def test_depthwise_with_the_channels_last(ck, sweep, channels, pitch):
    shape, window, *rest = sweep
    x = np.moveaxis(ck.array(whole(shape[0], *shape[2:], channels)), -1, 1)
    w, bias = whole(channels, 1, *window), whole(channels)
    want = np.maximum(np.moveaxis(depthwise(x, w, window, *rest), 1, -1) + bias, 0)
    out = ck.array(np.zeros((*want.shape[:-1], pitch), np.float32))[..., :channels]
    ck.conv(x, w, bias, *rest, channels, activation="relu", out=np.moveaxis(out, -1, 1))
    check(out, want)


@each_sweep
def test_maxima(ck, sweep):
    shape, *rest = sweep
    x = np.random.default_rng(0).standard_normal(shape, np.float32) - 2
    x.flat[::997], x.flat[5::101] = np.nan, -np.inf
    want = windows(x, *rest, -np.inf).max(-1)
    check(ck.max_pool(x, *rest, out=zeroed(ck, want)), want)


@each_sweep
@pytest.mark.parametrize("counts_padding", [True, False])
def test_means(ck, sweep, counts_padding):
    shape, window, stride, padding, dilation = sweep
    x = whole(*shape)
    counts = windows(np.ones(shape), *sweep[1:], counts_padding).sum(-1)
    want = (windows(x, *sweep[1:]).sum(-1) / counts).astype(np.float32)
    out = zeroed(ck, want)
    ck.avg_pool(x, window, stride, padding, False, counts_padding, dilation=dilation, out=out)
    check(out, want)


def test_tiles_of_nothing_but_padding(ck):
    x, w = whole(1, 2, 3, 20), whole(2, 1, 3, 3)
    want = depthwise(x, w, (3, 3), (1, 1), (9, 1100), (1, 1))
    check(ck.conv(x, w, padding=(9, 1100), groups=2), want)


def test_a_few_channels_that_lie_last(ck):
    frame = np.random.default_rng(0).integers(0, 256, (2, 50, 60, 3), np.uint8)
    x = ck.array(frame).transpose(0, 3, 1, 2)
    want = windows(x, (3, 3), (2, 2), (1, 1), (1, 1)).max(-1)
    out = zeroed(ck, want.transpose(0, 2, 3, 1), np.uint8).transpose(0, 3, 1, 2)
    check(ck.max_pool(x, 3, 2, 1, out=out), want, np.uint8)


def test_nothing_is_written_between_the_rows(ck):
    x = whole(1, 9, 20, 21)
    want = np.full((1, 9, 22, 30), 7, np.float32)
    out = ck.array(want)
    ck.max_pool(x, 3, 1, 1, out=out[..., 1:21, 4:25])
    want[..., 1:21, 4:25] = windows(x, (3, 3), (1, 1), (1, 1), (1, 1), -np.inf).max(-1)
    check(out, want)
