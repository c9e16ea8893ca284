"""Convolution, pooling and resizing, against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import check, exact, refused, whole


def windows(x, window, stride, padding, dilation, fill):
    """As [n, channels, places..., taps...]."""
    padded = np.pad(exact(x), [(0, 0), (0, 0), *padding], constant_values=fill)
    reach = [(length - 1) * step + 1 for length, step in zip(window, dilation, strict=True)]
    every = sliding_window_view(padded, reach, tuple(range(2, x.ndim)))
    return every[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


def convolve(x, w, stride, padding, dilation, groups):
    seen = windows(x, w.shape[2:], stride, padding, dilation, 0)
    n, places = len(x), seen.shape[2 : x.ndim]
    seen = seen.reshape(n, groups, w.shape[1], np.prod(places), -1)
    filters = exact(w).reshape(groups, -1, w.shape[1], seen.shape[-1])
    return np.einsum("ngcpt,gfct->ngfp", seen, filters).reshape(n, -1, *places)


GEOMETRIES = {
    "line": ((2, 3, 2100), (4, 3, 5), [2], [(3, 1)], [2], 1),
    "plane": ((3, 6, 30, 9), (9, 2, 3, 2), [1, 2], [(1, 0), (2, 2)], [2, 1], 3),
    "volume": ((1, 4, 5, 6, 7), (8, 1, 2, 3, 2), [2, 1, 3], [(0, 1), (1, 1), (2, 0)], [1, 2, 1], 4),
}


@pytest.mark.parametrize("name", GEOMETRIES)
@pytest.mark.parametrize(("dtype", "result"), [("float16", "float16"), ("int8", "int32")])
def test_conv(ck, name, dtype, result):
    x_shape, w_shape, *options = GEOMETRIES[name]
    x, w = whole(*x_shape, dtype=dtype), whole(*w_shape, dtype=dtype)
    want = convolve(x, w, *options)
    check(ck.conv(x, w, None, *options), want, result)
    channels_last = np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)
    check(ck.conv(channels_last, ck.constant(w), None, *options), want, result)


DEPTHWISE = {
    "line": ((2, 600, 40), (5,), [2], [(3, 1)], [2]),
    "plane": ((3, 20, 61, 47), (3, 2), [1, 2], [(1, 0), (2, 2)], [2, 1]),
    "volume": ((3, 24, 15, 16, 17), (2, 3, 2), [2, 1, 3], [(0, 1), (1, 1), (2, 0)], [1, 2, 1]),
    "window beyond x": ((1, 5, 2, 9), (3, 3), [1, 1], [(1, 1), (1, 1)], [1, 1]),
}


@pytest.mark.parametrize("name", DEPTHWISE)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_depthwise_conv(ck, name, dtype):
    x_shape, window, *options = DEPTHWISE[name]
    channels = x_shape[1]
    x, w = whole(*x_shape, dtype=dtype), whole(channels, 1, *window, dtype=dtype)
    want = convolve(x, w, *options, channels)
    check(ck.conv(x, w, None, *options, channels), want, dtype)
    channels_last = np.moveaxis(ck.array(np.moveaxis(x, 1, -1).copy()), -1, 1)
    check(ck.conv(channels_last, w, None, *options, channels), want, dtype)


@pytest.mark.parametrize("name", GEOMETRIES)
def test_a_transposed_conv_is_the_adjoint(ck, name):
    x_shape, w_shape, *options = GEOMETRIES[name]
    x, w = whole(*x_shape), whole(*w_shape)
    forward = convolve(x, w, *options)
    y = whole(*forward.shape, seed=1)
    lacking = np.subtract(x_shape, ck.conv(y, w, None, *options, transposed=True).shape)[2:]
    back = ck.conv(y, w, None, *options, transposed=True, output_padding=lacking)
    assert np.vdot(exact(back), x) == np.vdot(forward, y)


# The shapes of x and w; then the stride, padding, output padding and groups.
UPSAMPLINGS = {
    "windows that adjoin": ((2, 24, 17, 19), (24, 20, 2, 2), (2, 2), (0, 0), (0, 0), 1),
    "windows that overlap": ((2, 24, 17, 19), (24, 20, 4, 4), (2, 2), (1, 1), (0, 0), 1),
    "uneven phases": ((2, 24, 17, 19), (24, 10, 3, 5), (2, 3), (1, 4), (1, 2), 2),
    "one axis": ((2, 24, 300), (24, 20, 16), (8,), (4,), (0,), 1),
    "three axes": ((1, 12, 9, 8, 7), (12, 20, 2, 3, 3), (2, 1, 2), (0, 1, 1), (1, 0, 0), 1),
    "depthwise": ((2, 24, 40, 41), (24, 1, 4, 4), (2, 2), (1, 1), (0, 0), 24),
}


@pytest.mark.parametrize("upsampling", UPSAMPLINGS.values(), ids=UPSAMPLINGS)
def test_a_transposed_conv_with_strides(ck, upsampling):
    x_shape, w_shape, stride, padding, extra, groups = upsampling
    x, w = whole(*x_shape), whole(*w_shape)
    spread = np.zeros((*x.shape[:2], *(np.subtract(x.shape[2:], 1) * stride + 1)))
    spread[(..., *(slice(None, None, step) for step in stride))] = x
    turned = w.reshape(groups, -1, *w.shape[1:]).swapaxes(1, 2)
    turned = np.flip(turned.reshape(-1, *turned.shape[2:]), tuple(range(2, x.ndim)))
    margins = np.subtract(w.shape[2:], padding) - 1
    ones = [1] * len(stride)
    want = convolve(spread, turned, ones, zip(margins, margins + extra, strict=True), ones, groups)
    options = {"groups": groups, "transposed": True, "output_padding": extra}
    check(ck.conv(x, w, None, stride, padding, **options), want)
    residual = ck.array(whole(*want.shape))
    want += residual
    check(ck.conv(x, w, None, stride, padding, **options, residual=residual, out=residual), want)

    b, scale = ck.builder(), whole(want.shape[1], seed=2)  # a program packs w, and folds that in
    given = b.input("x", x.dtype, x.shape)
    b.output("y", b.conv(given, w, None, stride, padding, **options, scale=scale))
    check(b.build()(x=x)["y"], (want - whole(*want.shape)) * scale.reshape(-1, *ones))


def test_phases_share_one_padded_copy_of_x(emulated):
    """An inverse STFT. A copy for each of its 64 phases would not fit."""
    unit = emulated("--pool-cap", "64M")
    unit.start()
    x, w = whole(1, 1026, 512, dtype=np.float16), whole(1026, 1, 64, dtype=np.float16)
    got = unit.connect().conv(x, w, stride=64, transposed=True, dtype=np.float32)
    check(got, (exact(x[0]).T @ exact(w[:, 0])).reshape(1, 1, -1))


def test_what_a_conv_fuses(ck):
    x, w, residual = whole(2, 3, 6, 5), whole(4, 3, 2, 3), whole(2, 4, 6, 5)
    bias, scale = np.float32([1, -2, 3, 0]), np.float32([2, 1, -1, 0.5])
    sums = convolve(x, w, [1, 1], [(0, 1), (1, 1)], [1, 1], 1)
    want = np.maximum(sums * scale[:, None, None] + bias[:, None, None] + residual, 0)
    fused = {"padding": "same", "activation": "relu", "scale": scale}
    check(ck.conv(x, w, bias, residual=residual, **fused), want)

    b = ck.builder()
    n, height = b.size("n", 4), b.size("height", 9)
    values = b.input("x", "float32", [n, 3, height, 5]), b.input("r", "float32", [n, 4, height, 5])
    b.output("y", b.conv(values[0], w, bias, residual=values[1], **fused))
    check(b.build()(x=x, r=residual)["y"], want)


def test_pools(ck):
    x, options = whole(2, 300, 7, 8), ([3, 2], [2, 3], [(1, 1), (1, 0)])
    seen = windows(x, *options, [1, 2], np.nan)
    check(ck.max_pool(x, *options, [1, 2]), np.nanmax(seen, (-2, -1)))
    for counts, want in (True, np.nansum(seen, (-2, -1)) / 6), (False, np.nanmean(seen, (-2, -1))):
        got = ck.avg_pool(x, *options, count_include_pad=counts, dilation=[1, 2])
        check(got, want.astype(np.float32))
    check(ck.avg_pool(x), exact(x).mean((2, 3), keepdims=True).astype(np.float32))


def test_a_partial_window_counts_if_it_starts_in_x(ck):
    x = np.float32([[[1, 2, 3, 4, 5]]])
    check(ck.max_pool(x, 2), [[[2, 4]]])
    check(ck.avg_pool(x, 2, ceil_mode=True), [[[1.5, 3.5, 5]]])
    check(ck.max_pool(x, 2, 2, 1, ceil_mode=True), [[[1, 3, 5]]])


PLACES = {
    "half_pixel": lambda i, old, new, scale: (i + 0.5) / scale - 0.5,
    "asymmetric": lambda i, old, new, scale: i / scale,
    "align_corners": lambda i, old, new, scale: i * (old - 1) / (new - 1),
    "half_pixel_symmetric": lambda i, old, new, scale: (i + 0.5 - new / 2) / scale + old / 2 - 0.5,
}


@pytest.mark.parametrize("coordinates", PLACES)
@pytest.mark.parametrize("by_size", [False, True])
def test_linear_resizing(ck, coordinates, by_size):
    frame = (whole(1, 9, 5, 3) + 100).astype(np.uint8).transpose(0, 3, 1, 2)
    sizes, scales = (5, 11), (5 / 9, 11 / 5) if by_size else (0.6, 2.3)
    want = exact(frame)
    for axis, new, scale in zip((2, 3), sizes, scales, strict=True):
        old = np.arange(want.shape[axis])
        places = PLACES[coordinates](np.arange(new), len(old), new, scale)
        weights = [np.interp(places, old, old == each) for each in old]
        want = np.moveaxis(np.tensordot(want, weights, (axis, 0)), -1, axis)
    given = {"size": sizes} if by_size else {"scale": scales}
    got = ck.resize(frame, **given, mode="linear", coordinates=coordinates, dtype="float32")
    np.testing.assert_allclose(got, want, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ((2, 3, 40, 150), (160, 600)),
        ((1, 2, 260, 4800), (65, 300)),
        ((1, 2, 9000), (3,)),
        ((2, 2, 3, 5, 4), (6, 10, 2)),
    ],
)
def test_resizing_many_rows_and_columns(ck, dtype, shape, sizes):
    x = whole(*shape, dtype=dtype)
    x.flat[::1009] = np.inf
    nearest, linear = x, exact(x)
    for axis, new in enumerate(sizes, 2):
        places = np.arange(new) * shape[axis] / new
        below = places.astype(int)
        above = np.minimum(np.ceil(places).astype(int), shape[axis] - 1)
        share = np.where(above > below, places - below, 0.5)
        share = share.reshape(-1, *[1] * (x.ndim - 1 - axis))
        nearest = nearest.take(below, axis)
        linear = linear.take(below, axis) * (1 - share) + linear.take(above, axis) * share
    check(ck.resize(x, sizes, coordinates="asymmetric", rounding="floor"), nearest, dtype)
    check(ck.resize(x, sizes, coordinates="asymmetric", mode="linear"), linear, dtype)


def test_single_precision_rounds_places_as_fp32_does(ck):
    x, places = np.arange(26, dtype=np.float32)[None, None], np.arange(22)
    nearest = {"coordinates": "asymmetric", "rounding": "floor"}
    rounded = np.floor(places.astype(np.float32) * (np.float32(26) / np.float32(22)))
    assert (rounded != places * 26 // 22).any()
    check(ck.resize(x, 22, **nearest)[0, 0], places * 26 // 22)
    check(ck.resize(x, 22, **nearest, single_precision=True)[0, 0], rounded)


X, W = whole(1, 4, 5, 5), whole(6, 4, 3, 3)
REFUSALS = {
    r"x is \[1, 4, 5, 5\], but w is .* it takes 8 channels": lambda ck: ck.conv(X, W, groups=2),
    "its 6 filters do not divide into 4 groups": lambda ck: ck.conv(X, W[:, :1], groups=4),
    "they must have one rank": lambda ck: ck.conv(X, W[0]),
    "x is f32 and w is f16": lambda ck: ck.conv(X, W.astype("float16")),
    r"stride\[1\] is 0": lambda ck: ck.conv(X, W, stride=(1, 0)),
    r"pad_before\[0\] is -1": lambda ck: ck.conv(X, W, padding=-1),
    "spans 7 elements, but x has 5": lambda ck: ck.conv(X, W, dilation=3),
    r"bias is \[4\]; it must be \[6\]": lambda ck: ck.conv(X, W, whole(4)),
    r"residual is .*; it must be \[1, 6, 3, 3\]": lambda ck: ck.conv(X, W, residual=X),
    "crops 8 elements of only 7": lambda ck: ck.conv(X, W[:4], padding=4, transposed=True),
    "x has 2 axes of space": lambda ck: ck.conv(X, W, stride=(1, 1, 1)),
    "needs a stride of 1": lambda ck: ck.conv(X, W, stride=2, padding="same"),
    "1 to 3 axes of space": lambda ck: ck.max_pool(X[0, 0]),
    "takes no padding or dilation": lambda ck: ck.avg_pool(X, padding=1),
    "x is f64; it must be": lambda ck: ck.max_pool(exact(X)),
    r"scale\[0\] is nan": lambda ck: ck.resize(X, scale=np.nan),
    "no elements to make 3 from": lambda ck: ck.resize(X[:, :, :0], 3),
}


@pytest.mark.parametrize("says", REFUSALS)
def test_refusals(ck, says):
    with refused(says):
        REFUSALS[says](ck)
