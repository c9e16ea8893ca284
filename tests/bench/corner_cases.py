"""One case or more for each family of ops, tiny and large, in sizes that nothing is tuned to."""

import dataclasses
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from ckclient import fn


@dataclasses.dataclass
class Case:
    """Each function takes the inputs and then the weights; `ours` takes a client before them."""

    name: str
    inputs: list[np.ndarray]
    weights: list[np.ndarray]
    ours: Callable
    torch: Callable | None
    numpy: Callable | None = None
    exports: bool = True  # to ONNX


RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def products(large):
    m, n, k = (700, 1100, 900) if large else (5, 24, 40)
    for name, rows in ("gemm", m), ("gemm of one row", 1), ("gemm of six rows", 6):
        yield Case(
            name,
            [normal(rows, k)],
            [normal(k, n if rows == m else 3 * n)],
            lambda ck, a, b: ck.gemm(a, b),
            torch.matmul,
            np.matmul,
        )
    yield Case(
        "linear with gelu",
        [normal(m // 5, k // 2)],
        [normal(n, k // 2), normal(n)],
        lambda ck, a, w, bias: ck.gemm(a, w.T, bias=bias, activation="gelu"),
        lambda a, w, bias: functional.gelu(functional.linear(a, w, bias)),
    )
    batch, side = (190, 52) if large else (3, 6)
    yield Case(
        "batched gemm",
        [normal(batch, side, side), normal(batch, side, side)],
        [],
        lambda ck, a, b: ck.einsum("bik,bkj->bij", a, b),
        torch.bmm,
        np.matmul,
    )


def convolution(name, x, w, **settings):
    return Case(
        name,
        [x],
        [w, normal(len(w))],
        lambda ck, x, w, bias: ck.conv(x, w, bias, **settings),
        lambda x, w, bias: functional.conv2d(x, w, bias, **settings),
    )


def images(large):
    channels, side = (88, 60) if large else (8, 7)
    x = normal(2, channels, side, side)
    yield convolution("conv 3x3", x, normal(channels, channels, 3, 3), padding=1)
    yield convolution("conv 1x1", x, normal(2 * channels, channels, 1, 1))
    yield convolution("conv depthwise", x, normal(channels, 1, 3, 3), padding=1, groups=channels)
    yield convolution(
        "conv stem", normal(1, 3, 4 * side, 4 * side), normal(40, 3, 7, 7), stride=2, padding=3
    )
    yield Case(
        "conv transposed",
        [x],
        [normal(channels, channels // 2, 4, 4)],
        lambda ck, x, w: ck.conv(x, w, stride=2, padding=1, transposed=True),
        lambda x, w: functional.conv_transpose2d(x, w, stride=2, padding=1),
    )
    yield Case(
        "group norm",
        [x],
        [normal(channels), normal(channels)],
        lambda ck, x, scale, bias: ck.group_norm(x, 4, scale, bias),
        lambda x, scale, bias: functional.group_norm(x, 4, scale, bias),
    )
    yield Case(
        "max pool",
        [x],
        [],
        lambda ck, x: ck.max_pool(x, 3, 2, 1),
        lambda x: functional.max_pool2d(x, 3, 2, 1),
    )
    yield Case(
        "global pool",
        [x],
        [],
        lambda ck, x: ck.avg_pool(x),
        lambda x: functional.adaptive_avg_pool2d(x, 1),
        lambda x: x.mean((2, 3), keepdims=True),
    )
    size = (side * 3 // 2, side * 3 // 2)
    yield Case(
        "resize",
        [x],
        [],
        lambda ck, x: ck.resize(x, size, mode="linear"),
        lambda x: functional.interpolate(x, size, mode="bilinear"),
    )
    yield Case(
        "resize, nearest",
        [x],
        [],
        lambda ck, x: ck.resize(x, (2 * side, 2 * side)),
        lambda x: functional.interpolate(x, (2 * side, 2 * side)),
    )


def attention(large):
    heads, length, dim = (10, 300, 64) if large else (2, 9, 16)
    for name, queries, keys in ("attention", length, length), ("decode", 1, 5 * length):
        yield Case(
            name,
            [normal(1, heads, each, dim) for each in (queries, keys, keys)],
            [],
            lambda ck, q, k, v: ck.attention(q, k, v),
            functional.scaled_dot_product_attention,
        )


def numpy_softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def rows(large):
    count, width = (1300, 900) if large else (5, 24)
    x = normal(count, width)
    yield Case(
        "softmax", [x], [], lambda ck, x: ck.softmax(x), lambda x: x.softmax(-1), numpy_softmax
    )
    yield Case("log softmax", [x], [], lambda ck, x: ck.log_softmax(x), lambda x: x.log_softmax(-1))
    yield Case(
        "layer norm",
        [x],
        [normal(width), normal(width)],
        lambda ck, x, scale, bias: ck.layer_norm(x, scale, bias),
        lambda x, scale, bias: functional.layer_norm(x, (width,), scale, bias),
    )
    yield Case(
        "add", [x, -x / 3], [], lambda ck, a, b: ck.map(lambda a, b: a + b, a, b), torch.add, np.add
    )
    yield Case(
        "gated silu",
        [x, -x / 3],
        [],
        lambda ck, a, b: ck.map(lambda a, b: fn.silu(a) * b, a, b),
        lambda a, b: functional.silu(a) * b,
        lambda a, b: a / (1 + np.exp(-a)) * b,
    )
    yield Case(
        "cast",
        [x],
        [],
        lambda ck, x: ck.cast(x, "float16"),
        lambda x: x.half(),
        lambda x: x.astype(np.float16),
    )
    yield Case(
        "transpose",
        [x],
        [],
        lambda ck, x: ck.permute(x, (1, 0)),
        lambda x: x.T.contiguous(),
        lambda x: x.T.copy(),
    )
    yield Case(
        "concat",
        [x, x],
        [],
        lambda ck, a, b: ck.concat([a, b], 1),
        lambda a, b: torch.cat([a, b], 1),
        lambda a, b: np.concatenate([a, b], 1),
    )
    yield Case(
        "pad",
        [x],
        [],
        lambda ck, x: ck.pad(x, 3),
        lambda x: functional.pad(x, (3, 3, 3, 3)),
        lambda x: np.pad(x, 3),
    )
    yield Case(
        "gather",
        [RANDOM.integers(0, count, count)],
        [x],
        lambda ck, ids, table: ck.take(table, ids),
        functional.embedding,
        lambda ids, table: table[ids],
    )


def along(name, ours, theirs, x, axis):
    return Case(
        f"{name} along {axis}",
        [x],
        [],
        lambda ck, x: getattr(ck, ours)(x, axis),
        lambda x: getattr(torch, theirs)(x, axis),
        lambda x: getattr(np, ours)(x, axis),
    )


def folds(large):
    x = normal(*((1300, 900) if large else (5, 24)))
    for axis in 0, 1:
        yield along("sum", "sum", "sum", x, axis)
        yield along("cumsum", "cumsum", "cumsum", x, axis)
    yield along("max", "max", "amax", x, 1)
    yield along("argmax", "argmax", "argmax", x, 1)
    flat = x.ravel()
    yield Case(
        "select",
        [flat, flat > 0],
        [],
        lambda ck, x, flags: (lambda kept, count: kept[: int(count)])(*ck.select(x, flags)),
        None,
        lambda x, flags: x[flags],
    )
    yield Case(
        "histogram",
        [flat],
        [],
        lambda ck, x: ck.histogram(x, 64, (-4, 4)),
        None,
        lambda x: np.histogram(x, 64, (-4, 4))[0],
    )


def orders(large):
    x = normal(*((11, 50000) if large else (3, 40)))
    yield Case(
        "top-k",
        [x],
        [],
        lambda ck, x: ck.topk(x, 20)[0],
        lambda x: x.topk(20).values,
        lambda x: -np.sort(np.partition(-x, 20)[:, :20]),
    )
    yield Case("sort", [x], [], lambda ck, x: ck.sort(x), lambda x: x.sort().values, np.sort)
    yield Case(
        "argsort",
        [x],
        [],
        lambda ck, x: ck.argsort(x),
        lambda x: x.argsort(stable=True),
        lambda x: np.argsort(x, stable=True),
        exports=False,
    )
    yield Case(
        "search",
        [x[1]],
        [np.sort(x[0])],
        lambda ck, x, keys: ck.searchsorted(keys, x),
        None,
        lambda x, keys: np.searchsorted(keys, x),
    )


def cases():
    for size in "tiny", "large":
        for family in products, images, attention, rows, folds, orders:
            for case in family(size == "large"):
                yield dataclasses.replace(case, name=f"{size} {case.name}")
