"""Operators that become one map: arithmetic, comparisons, activations, casts and factories."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.fx.node import map_arg

from .. import fn
from .._expression import Expression
from .._types import FLOAT32, DType
from .._value import Value
from ._tensors import element_type
from ._translation import SYMBOLIC, Translation, aten, rule, traced

_BOOL = np.dtype(np.bool_)


def apply(t: Translation, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """A map that has the node's type. `args` may mix Values with anything else."""
    given = [t.number(each) for each in args]
    values = list(dict.fromkeys(each for each in given if isinstance(each, Value)))

    def body(*elements: Expression) -> Any:
        found = dict(zip(values, elements, strict=True))
        return function(*(found[each] if isinstance(each, Value) else each for each in given))

    return t.b.map(body, *values, dtype=t.dtype, **options)


def _as(term: Any, was: DType | None, wanted: DType) -> Any:
    """Floats need no cast, being computed in fp32 at least."""
    if isinstance(term, Expression):
        is_float = was is not None and was.kind not in "biu" and wanted.kind not in "biu"
        return term if was == wanted or is_float else term.astype(wanted)
    if not isinstance(term, int | float):
        return term
    return bool(term) if wanted == _BOOL else int(term) if wanted.kind in "iu" else float(term)


def _promoting(function: Callable[..., Any], common: Callable[[Translation], DType]) -> Any:
    """PyTorch converts the operands to one type, by rules that are not NumPy's."""

    def translate(t: Translation, *args: Any) -> Any:
        wanted, args = common(t), tuple(map(t.number, args))
        types = [each.dtype if isinstance(each, Value) else None for each in args]

        def converted(*terms: Any) -> Any:
            return function(*(_as(*pair, wanted) for pair in zip(terms, types, strict=True)))

        return apply(t, converted, *args)

    return translate


def _compared_type(t: Translation) -> DType:
    sides = map_arg(t.node.args, traced)
    plain = (each.node.pytype() if isinstance(each, SYMBOLIC) else each for each in sides)
    return element_type(torch.result_type(*plain))


def _overloads(name: str) -> list[Any]:
    packet = getattr(aten, name)
    found = (getattr(packet, each) for each in packet.overloads())
    pointwise = (each for each in found if torch.Tag.pointwise in each.tags)
    return [each for each in pointwise if not each._schema.is_mutable]


def _times(x: Any, factor: Any) -> Any:
    return x if not isinstance(factor, Expression) and factor == 1 else x * factor


def _floor_quotient(a: Any, b: Any) -> Any:
    return fn.rint(fn.divide(a - a % b, b))


def _truncated(x: Any) -> Any:
    return fn.where(x < 0, fn.ceil(x), fn.floor(x))


def _quotient(a: Any, b: Any, rounding: str | None = None) -> Any:
    if rounding == "floor":
        return _floor_quotient(a, b)
    return _truncated(fn.divide(a, b)) if rounding else fn.divide(a, b)


def _clamp(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else fn.maximum(x, low)
    return x if high is None else fn.minimum(x, high)


def _softplus(x: Any, beta: Any, threshold: Any) -> Any:
    return fn.where(x * beta > threshold, x, fn.softplus(x * beta) / beta)


_SAME_NAMES = "sign reciprocal sqrt rsqrt exp log sin cos erf floor ceil relu silu sigmoid tanh"
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(fn, name) for name in _SAME_NAMES.split()},
    "abs": abs,
    "add": lambda a, b, alpha: a + _times(b, alpha),
    "bitwise_and": operator.and_,
    "bitwise_not": operator.invert,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "clamp": _clamp,
    "clamp_max": fn.minimum,
    "clamp_min": fn.maximum,
    "div": _quotient,
    "fmod": fn.fmod,
    "log10": lambda x: fn.log(x) / np.log(10).item(),
    "log2": lambda x: fn.log(x) / np.log(2).item(),
    "maximum": fn.maximum,
    "minimum": fn.minimum,
    "mul": operator.mul,
    "neg": operator.neg,
    "pow": operator.pow,
    "remainder": operator.mod,
    "sub": lambda a, b, alpha: a - _times(b, alpha),
    "trunc": _truncated,
}
_BY_OVERLOAD: dict[Any, Callable[..., Any]] = {
    **{each: function for name, function in _ARITHMETIC.items() for each in _overloads(name)},
    aten.floor_divide.default: _floor_quotient,
    aten.gelu.default: lambda x, kind: fn.gelu_tanh(x) if kind == "tanh" else fn.gelu(x),
    aten.hardsigmoid.default: lambda x: fn.clip(x + 3, 0, 6) / 6,
    aten.hardswish.default: lambda x: x * fn.clip(x + 3, 0, 6) / 6,
    aten.hardtanh.default: fn.clip,
    aten.leaky_relu.default: lambda x, slope: fn.where(x > 0, x, x * slope),
    aten.round.default: fn.rint,
    aten.rsub.Scalar: lambda a, b, alpha: b - _times(a, alpha),
    aten.softplus.default: _softplus,
}
for _overload, _function in _BY_OVERLOAD.items():
    rule(_overload)(_promoting(_function, lambda t: t.dtype))

for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    rule(*_overloads(_name))(_promoting(getattr(operator, _name), _compared_type))

for _name, _logic in ("and", "and_"), ("or", "or_"), ("xor", "xor"), ("not", "invert"):
    rule(*_overloads(f"logical_{_name}"))(_promoting(getattr(operator, _logic), lambda t: _BOOL))

rule(aten.isnan.default)(_promoting(fn.is_nan, lambda t: FLOAT32))
rule(aten.isinf.default)(_promoting(fn.is_infinite, lambda t: FLOAT32))


@rule(aten.where.self)
def _where(t: Translation, condition: Value, chosen: Any, otherwise: Any) -> Any:
    def choose(test: Any, *terms: Any) -> Any:
        types = (getattr(each, "dtype", None) for each in (chosen, otherwise))
        return fn.where(test, *(_as(*pair, t.dtype) for pair in zip(terms, types, strict=True)))

    return apply(t, choose, condition, chosen, otherwise)


@rule(aten.masked_fill.Scalar, aten.masked_fill.Tensor)
def _masked_fill(t: Translation, x: Value, mask: Value, fill: Any) -> Any:
    return _where(t, mask, fill, x)


@rule(aten._to_copy.default, torch.ops.prims.convert_element_type.default)
def _convert(t: Translation, x: Value, *_: object) -> Any:
    return t.cast(x)


@rule(aten.copy.default)
def _overwrite(t: Translation, _: Value, source: Value, *__: object) -> Any:
    return t.b.expand(t.cast(source), t.shape)


def _filled(t: Translation, number: Any) -> Any:
    return apply(t, lambda x: _as(x, None, t.dtype), number, shape=t.shape)


def _fill_with(position: int) -> Any:
    return lambda t, *args: _filled(t, args[position])


rule(aten.scalar_tensor.default)(_fill_with(0))
rule(aten.full.default, aten.full_like.default, aten.fill.Scalar)(_fill_with(1))
rule(aten.new_full.default)(_fill_with(2))
rule(aten.ones.default, aten.ones_like.default, aten.new_ones.default)(lambda t, *_: _filled(t, 1))
rule(
    aten.zeros.default,
    aten.zeros_like.default,
    aten.new_zeros.default,
    aten.empty.memory_format,
    aten.empty_like.default,
    aten.new_empty.default,
)(lambda t, *_: _filled(t, 0))


def _ramp(t: Translation, start: Any, step: Any) -> Any:
    def element(first: Any, stride: Any) -> Any:
        index = fn.index().astype("float64") if t.result.is_floating_point() else fn.index()
        steps = _times(index, stride)
        return steps if not isinstance(first, Expression) and first == 0 else steps + first

    return apply(t, element, start, step, shape=t.shape)


rule(aten.arange.default)(lambda t, *_: _ramp(t, 0, 1))
rule(aten.arange.start)(lambda t, start, *_: _ramp(t, start, 1))
rule(aten.arange.start_step)(lambda t, start, _, step, *__: _ramp(t, start, step))


@rule(aten.tril.default, aten.triu.default)
def _triangle(t: Translation, x: Value, diagonal: Any) -> Any:
    keeps = operator.le if t.node.target is aten.tril.default else operator.ge

    def element(value: Any, offset: Any) -> Any:
        is_kept = keeps(fn.index(-1) - fn.index(-2), offset)
        return fn.where(is_kept, value, _as(0, None, t.dtype))

    return apply(t, element, x, diagonal)
