"""Products, attention, norms, the image ops, reductions and sorting."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch

from .. import fn
from .._types import FLOAT32
from .._value import Value
from ._elementwise import apply
from ._translation import Translation, aten, require, rule

_RESIZES = {
    getattr(aten, name).vec: options
    for names, options in [
        (
            [f"upsample_nearest{axes}d" for axes in (1, 2, 3)],
            {"coordinates": "asymmetric", "rounding": "floor"},
        ),
        ([f"_upsample_nearest_exact{axes}d" for axes in (1, 2, 3)], {}),
        (["upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"], {"mode": "linear"}),
    ]
    for name in names
}

# PyTorch would spell these out before a backend sees them.
KEPT_WHOLE = (
    aten.linear.default,
    aten.matmul.default,
    aten.pad.default,
    aten.rms_norm.default,
    aten.scaled_dot_product_attention.default,
    *_RESIZES,
)


@rule(aten.mm.default, aten.bmm.default, aten.matmul.default, aten.mv.default, aten.dot.default)
def _product(t: Translation, a: Value, b: Value, **terms: Any) -> Any:
    require(t.result.is_floating_point(), "it multiplies integers")
    if a.dtype == FLOAT32 and torch.backends.cuda.matmul.fp32_precision == "tf32":
        terms["precision"] = "tf32"
    return t.b.gemm(a, b, **terms)


@rule(aten.linear.default)
def _linear(t: Translation, x: Value, weight: Value, bias: Value | None) -> Any:
    if bias is None or (bias.shape == weight.shape[:1] and weight.ndim == 2):
        return _product(t, x, weight.T, bias=bias)
    return _product(t, x, weight.T, c=bias, beta=1)


@rule(aten.addmm.default, aten.baddbmm.default)
def _add_product(t: Translation, c: Value, a: Value, b: Value, beta: Any, alpha: Any) -> Any:
    if beta == 1 and c.shape == b.shape[-1:]:
        return _product(t, a, b, alpha=alpha, bias=c)
    return _product(t, a, b, alpha=alpha, beta=beta, c=c)


@rule(aten.scaled_dot_product_attention.default)
def _attention(
    t: Translation,
    q: Value,
    k: Value,
    v: Value,
    mask: Value | None,
    dropout: float,
    is_causal: bool,
    scale: float | None,
    _: bool,
) -> Any:
    require(not dropout, "it has dropout")
    q, k, v = (each[(None,) * (4 - each.ndim)] if each.ndim < 4 else each for each in (q, k, v))
    result = t.b.attention(q, k, v, mask, "top_left" if is_causal else None, scale)
    return result if t.result.ndim == 4 else t.b.reshape(result, t.shape)


@rule(aten.native_layer_norm.default)
def _layer_norm(t: Translation, x: Value, shape: Any, scale: Any, bias: Any, epsilon: float) -> Any:
    return [t.b.layer_norm(x, scale, bias, axis=-len(shape), epsilon=epsilon)]


@rule(aten.rms_norm.default)
def _rms_norm(t: Translation, x: Value, shape: Any, scale: Any, epsilon: float | None) -> Any:
    if epsilon is None:
        epsilon = torch.finfo(torch.promote_types(t.result.dtype, torch.float32)).eps
    return t.b.rms_norm(x, scale, axis=-len(shape), epsilon=epsilon, dtype=t.dtype)


@rule(aten.native_group_norm.default)
def _group_norm(t: Translation, x: Value, scale: Any, bias: Any, *rest: Any) -> Any:
    *_, groups, epsilon = rest
    return [t.b.group_norm(x, groups, scale, bias, epsilon=epsilon)]


@rule(aten._native_batch_norm_legit_no_training.default)
def _batch_norm(t: Translation, x: Value, scale: Any, bias: Any, *rest: Any) -> Any:
    mean, variance, _, epsilon = rest
    return [t.b.batch_norm(x, mean, variance, scale, bias, epsilon=epsilon)]


@rule(aten._native_batch_norm_legit.no_stats)
def _instance_norm(t: Translation, x: Value, scale: Any, bias: Any, *rest: Any) -> Any:
    require(x.shape[0] == 1 and isinstance(x.shape[1], int), "it normalises over the batch")
    return [t.b.group_norm(x, x.shape[1], scale, bias, epsilon=rest[-1])]


rule(aten._softmax.default)(lambda t, x, axis, _: t.b.softmax(x, axis, dtype=t.dtype))
rule(aten._log_softmax.default)(lambda t, x, axis, _: t.b.log_softmax(x, axis, dtype=t.dtype))


@rule(aten.convolution.default)
def _convolution(t: Translation, x: Value, w: Value, bias: Any, *rest: Any) -> Any:
    stride, padding, dilation, transposed, output_padding, groups = rest
    require(t.result.is_floating_point(), "it multiplies integers")
    extra = output_padding if transposed else 0
    return t.b.conv(
        x, w, bias, stride, padding, dilation, groups, transposed=transposed, output_padding=extra
    )


def _batched(axes: int, function: Any, x: Value, *args: Any) -> Any:
    """Pools also take one image with no batch."""
    return function(x, *args) if x.ndim == axes + 2 else function(x[None], *args)[0]


def _max_pool(axes: int, t: Translation, x: Value, window: Any, stride: Any, *rest: Any) -> Any:
    return [_batched(axes, t.b.max_pool, x, window, stride or None, *rest)]


def _average_pool(axes: int, t: Translation, x: Value, window: Any, stride: Any, *rest: Any) -> Any:
    require(rest[-1] is None, "it has a divisor")
    return _batched(axes, t.b.avg_pool, x, window, stride or None, *rest[:-1])


def _adaptive_pool(t: Translation, x: Value, wanted: Sequence[Any]) -> Any:
    pairs = list(zip(t.operand().shape[-len(wanted) :], wanted, strict=True))
    is_even = all(type(have) is type(want) is int and have % want == 0 for have, want in pairs)
    require(is_even, "its windows are uneven, or vary")
    return _batched(len(wanted), t.b.avg_pool, x, [have // want for have, want in pairs])


for _axes in 2, 3:
    rule(getattr(aten, f"max_pool{_axes}d_with_indices").default)(
        functools.partial(_max_pool, _axes)
    )
    rule(getattr(aten, f"avg_pool{_axes}d").default)(functools.partial(_average_pool, _axes))
    rule(getattr(aten, f"_adaptive_avg_pool{_axes}d").default)(_adaptive_pool)


@rule(*_RESIZES)
def _resize(t: Translation, x: Value, _: object, *rest: Any) -> Any:
    require(t.result.is_floating_point(), "it resizes integers")
    *aligns_corners, scales = rest
    options: Any = _RESIZES[t.node.target]
    if any(aligns_corners):
        options, scales = options | {"coordinates": "align_corners"}, None
    is_whole = scales and all(each == int(each) for each in scales)
    if is_whole:  # these lengths follow from x's, as PyTorch's formula for them does not show
        return t.b.resize(x, None, scales, single_precision=True, **options)
    return t.b.resize(x, t.shape[2:], scales, single_precision=True, **options)


def _fold(
    fold: str, t: Translation, x: Value, axes: Any = None, keeps: Any = False, *_: Any
) -> Any:
    if isinstance(axes, torch.dtype):  # the overloads for a whole tensor
        axes = None
    if fold in ("sum", "product", "mean") and t.dtype.kind in "biu":
        x = x if x.dtype.kind in "biu" else t.cast(x)
    chosen = None if axes == [] or not x.ndim else axes
    return t.b.reduce(x, fold, chosen, keepdims=keeps, dtype=t.dtype)


for _name, _overloads in {
    "sum": (aten.sum.default, aten.sum.dim_IntList),
    "product": (aten.prod.default, aten.prod.dim_int),
    "mean": (aten.mean.default, aten.mean.dim),
    "min": (aten.amin.default, aten.min.default),
    "max": (aten.amax.default, aten.max.default),
    "argmin": (aten.argmin.default,),
    "argmax": (aten.argmax.default,),
}.items():
    rule(*_overloads)(functools.partial(_fold, _name))


@rule(aten.min.dim, aten.max.dim)
def _extreme(t: Translation, x: Value, axis: int, keeps: bool) -> Any:
    fold = "min" if t.node.target is aten.min.dim else "max"
    return [t.b.reduce(x, each, axis, keepdims=keeps) for each in (fold, "arg" + fold)]


@rule(aten.any.default, aten.any.dim, aten.any.dims)
def _any(t: Translation, x: Value, axes: Any = None, keeps: bool = False) -> Any:
    flags = t.b.cast(x, "bool")
    return t.b.map(lambda count: count > 0, t.b.sum(flags, axes, keepdims=keeps), dtype=t.dtype)


@rule(aten.var.correction)
def _variance(t: Translation, x: Value, axes: Any, correction: Any, keeps: bool) -> Any:
    wide = x.dtype if x.dtype.itemsize > 4 else FLOAT32
    mean = t.b.mean(x, axes or None, keepdims=True, dtype=wide)
    squares = t.b.map(lambda a, centre: (a - centre) * (a - centre), x, mean)
    total = t.b.sum(squares, axes or None, keepdims=keeps)
    shape = t.operand().shape
    count = functools.reduce(lambda n, axis: n * shape[axis], axes or range(x.ndim), 1)
    lost = 1 if correction is None else correction
    return apply(t, lambda a, n: a / fn.maximum(n - lost, 0), total, count)


@rule(aten.cumsum.default, aten.cumprod.default)
def _running(t: Translation, x: Value, axis: int, _: object) -> Any:
    fold = "sum" if t.node.target is aten.cumsum.default else "product"
    return t.b.scan(t.cast(x), fold, axis, dtype=t.dtype)


@rule(aten.sort.default, aten.sort.stable)
def _sort(t: Translation, x: Value, *rest: Any) -> Any:
    axis, descending = rest[-2:]
    return t.b.sort(x, axis, descending=descending, nan_is_largest=True, return_indices=True)


@rule(aten.topk.default)
def _top_k(t: Translation, x: Value, k: Any, axis: int, largest: bool, _: bool) -> Any:
    return t.b.topk(x, t.length(k), axis, largest=largest, nan_is_largest=True)
