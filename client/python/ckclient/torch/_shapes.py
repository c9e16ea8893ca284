"""Operators that rearrange or pick elements."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .. import fn
from .._value import Value
from ._elementwise import apply
from ._translation import ANY_LENGTH, RULES, Translation, aten, example, require, rule, traced

_RESHAPES = (
    aten.view.default,
    aten._unsafe_view.default,
    aten.squeeze.default,
    aten.squeeze.dim,
    aten.squeeze.dims,
    aten.unsqueeze.default,
)
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}

rule(*_RESHAPES)(lambda t, x, *_: t.b.reshape(x, t.shape))
rule(aten.expand.default)(lambda t, x, *_: t.b.expand(x, t.shape))
rule(aten.permute.default)(lambda t, x, axes: t.b.permute(x, axes) if axes else x)
rule(aten.t.default)(lambda t, x: x.T if x.ndim == 2 else x)
rule(aten.alias.default, aten.clone.default, aten.detach.default, aten.lift_fresh_copy.default)(
    lambda t, x, *_: x
)


@rule(aten.transpose.int)
def _transpose(t: Translation, x: Value, one: int, other: int) -> Any:
    if not x.ndim:
        return x
    axes = list(range(x.ndim))
    axes[one], axes[other] = axes[other], axes[one]
    return t.b.permute(x, axes)


def _position(given: Any, length: Any) -> Any:
    """Counted from the start, and clipped."""
    at = 0 if given is None else given + length if example(given) < 0 else given
    return 0 if example(at) < 0 else length if example(at) > example(length) else at


@rule(aten.slice.Tensor)
def _slice(t: Translation, x: Value, axis: int, start: Any, _: object, step: Any) -> Any:
    require(isinstance(step, int), "its step varies")
    first = t.length(_position(start, t.operand().shape[axis]))
    return t.b.slice(x, axis, first, t.shape[axis], step)


@rule(aten.select.int)
def _select(t: Translation, x: Value, axis: int, index: Any) -> Any:
    at = t.length(_position(index, t.operand().shape[axis]))
    return t.b.reshape(t.b.slice(x, axis, at, 1), t.shape)


@rule(aten.split.Tensor, aten.split_with_sizes.default)
def _split(t: Translation, x: Value, _: object, axis: int) -> Any:
    parts, start = [], 0
    for part in traced(t.node):
        parts.append(t.b.slice(x, axis, t.length(start), t.length(part.shape[axis])))
        start += part.shape[axis]
    return parts


@rule(aten.unbind.int)
def _unbind(t: Translation, x: Value, axis: int) -> Any:
    return [_select(t, x, axis, index) for index in range(len(traced(t.node)))]


@rule(aten.cat.default)
def _concatenate(t: Translation, parts: Sequence[Value], axis: int) -> Any:
    kept = [t.cast(each) for each in parts if each.ndim == t.result.ndim]  # not the empty vectors
    kept = [each for each in kept if each.shape[axis] != 0] or kept
    return kept[0] if len(kept) == 1 else t.b.concat(kept, axis)


@rule(aten.slice_scatter.default)
def _replace_slice(
    t: Translation, x: Value, new: Value, axis: int, start: Any, _: object, step: Any
) -> Any:
    require(step == 1, "its step is not 1")
    length = t.operand().shape[axis]
    first = _position(start, length)
    last = first + t.operand(1).shape[axis]
    before = t.b.slice(x, axis, 0, t.length(first))
    after = t.b.slice(x, axis, t.length(last), t.length(length - last))
    return _concatenate(t, [before, new, after], axis)


@rule(aten.select_scatter.default)
def _replace_item(t: Translation, x: Value, new: Value, axis: int, index: Any) -> Any:
    shape, axis = t.shape, axis % x.ndim
    shape[axis] = 1

    def element(old: Any, given: Any, at: Any) -> Any:
        return fn.where(fn.index(axis - x.ndim) == at, given, old)

    at = _position(index, t.result.shape[axis])
    return apply(t, element, x, t.b.reshape(t.cast(new), shape), at)


@rule(aten.repeat.default)
def _repeat(t: Translation, x: Value, repeats: Sequence[Any]) -> Any:
    shape = [1] * (len(repeats) - x.ndim) + t.lengths(t.operand().shape)
    x = t.b.reshape(x, shape)
    for axis, times in enumerate(t.lengths(repeats)):
        if times != 1:
            spread = t.b.reshape(x, [*shape[:axis], 1, *shape[axis:]])
            spread = t.b.expand(spread, [*shape[:axis], times, *shape[axis:]])
            shape[axis] = t.shape[axis]
            x = t.b.reshape(spread, shape)
    return x


@rule(aten.flip.default)
def _flip(t: Translation, x: Value, axes: Sequence[int]) -> Any:
    for axis in axes:
        x = t.b.take(x, t.b.map(lambda: -1 - fn.index(), shape=[t.shape[axis]]), axis)
    return x


@rule(aten.pad.default)
def _pad(t: Translation, x: Value, amounts: Sequence[Any], mode: str, value: Any) -> Any:
    require(all(isinstance(each, int) for each in amounts), "its amounts vary")
    widths = [*zip(amounts[::2], amounts[1::2], strict=True), *[(0, 0)] * x.ndim][: x.ndim]
    return t.b.pad(x, widths[::-1], _PAD_MODES[mode], value or 0)


rule(aten.constant_pad_nd.default)(
    lambda t, x, amounts, fill: _pad(t, x, amounts, "constant", fill)
)
rule(aten.embedding.default)(lambda t, table, indices, *_: t.b.take(table, indices))
rule(aten.gather.default)(lambda t, x, axis, indices, _: t.b.take_along_axis(x, indices, axis))


@rule(aten.index_select.default)
def _index_select(t: Translation, x: Value, axis: int, indices: Value) -> Any:
    return t.b.take(x, indices if indices.ndim else indices[None], axis)


def _ramp(index: Node) -> tuple[int, Any] | None:
    """If an index is just arange(n) along one axis: that axis, counted from the end, and n."""
    source, shape, count = index, traced(index).shape, traced(index).numel()
    while source.target in (*_RESHAPES, aten.slice.Tensor, aten.add.Tensor):
        is_whole = statically_known_true(traced(source.args[0]).numel() == count)
        if not is_whole or (source.target is aten.add.Tensor and source.args[1] != 0):
            return None
        source = source.args[0]
    long = [axis for axis in range(-len(shape), 0) if not statically_known_true(shape[axis] == 1)]
    if source.target is not aten.arange.default or len(long) > 1:
        return None
    return (long[0], count) if long else (0, 1)


def _corner(t: Translation, x: Value) -> Any:
    """x[arange(m)[:, None], arange(n)], as masks are written, is a view. Otherwise None."""
    ramps: list[Any] = [each and _ramp(each) for each in t.node.args[1]]
    if len(ramps) < x.ndim or None in ramps:
        return None
    axes = [axis for axis, _ in ramps if axis]
    if not all(map(operator.lt, axes, axes[1:])):
        return None
    for axis, (_, count) in enumerate(ramps):
        x = t.b.slice(x, axis, 0, t.length(count))
    return t.b.reshape(x, t.shape)


_at_least = RULES[aten.ge.Scalar]


@rule(aten.ge.Scalar)
def _compare_ramp(t: Translation, x: Value, bound: Any) -> Any:
    """arange(n) >= 0 is how transformers writes the mask that hides nothing."""
    if isinstance(bound, int) and bound <= 0 and _ramp(t.node.args[0]):
        return apply(t, lambda: True, shape=t.shape)
    return _at_least(t, x, bound)


def _linear_index(t: Translation, indices: Sequence[Value], lengths: Sequence[Any]) -> Any:
    """An index outside its own axis must not land in another row."""

    def step(outer: Any, inner: Any, length: Any) -> Any:
        is_inside = (inner >= -length) & (inner < length)
        return fn.where(is_inside, outer * length + inner % length, ANY_LENGTH**2)

    def combine(outer: Value, pair: tuple[Value, Any]) -> Any:
        length = t.number(pair[1])
        if isinstance(length, Value):
            return t.b.map(step, outer, pair[0], length)
        return t.b.map(lambda a, b: step(a.astype("int64"), b, length), outer, pair[0])

    return functools.reduce(combine, zip(indices[1:], lengths[1:], strict=True), indices[0])


@rule(aten.index.Tensor, aten._unsafe_index.Tensor)
def _index(t: Translation, x: Value, items: Sequence[Value | None]) -> Any:
    axes = [axis for axis, each in enumerate(items) if each is not None]
    indices = [each for each in items if each is not None]
    require(all(each.dtype.kind == "i" for each in indices), "it selects by a mask")
    fake = t.operand()
    if (corner := _corner(t, x)) is not None:
        return corner
    rest = [axis for axis in range(x.ndim) if axis not in axes]
    at = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    if len(axes) > 1:
        outer, inner = ([fake.shape[axis] for axis in part] for part in (rest[:at], rest[at:]))
        merged = math.prod(fake.shape[axis] for axis in axes)
        x = t.b.permute(x, [*rest[:at], *axes, *rest[at:]])
        x = t.b.reshape(x, t.lengths([*outer, merged, *inner]))
    return t.b.take(x, _linear_index(t, indices, [fake.shape[i] for i in axes]), at)


def is_view(node: Node) -> bool:
    """Whether its result shares its first operand's memory."""
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return isinstance(node.target, torch._ops.OpOverload) and node.target.is_view
