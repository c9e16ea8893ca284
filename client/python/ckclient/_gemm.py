"""Turns the arguments of Client.gemm() into the fields that the extension takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from . import _native, _types
from ._error import Error
from ._operands import converted, destination, factors, operand
from ._ops import Argument
from ._tensor import Operand, Remote, pack_int4
from ._types import FLOAT32, FLOAT64, I4, INT8, INT32, TYPES, WIDE_FLOATS, DType

if TYPE_CHECKING:
    from ._native import _Gemm, _Options

Activation: TypeAlias = Literal["identity", "relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh"]
Precision: TypeAlias = Literal["full", "tf32", "split"]


class GemmOptions(TypedDict, total=False):
    """The rarer keywords of Client.gemm(). ck_gemm_desc in ckclient.h has their exact meaning."""

    a_scale: Argument | None
    b_scale: Argument | None
    a_block: tuple[int, int]
    b_block: tuple[int, int]
    gate: Argument | None
    gate_scale: Argument | None
    gate_bias: Argument | None
    extras: Sequence[tuple[Literal["add", "multiply"], Argument]]
    precision: Precision | None
    schedule: Literal["auto", "data_parallel", "persistent", "split_k", "stream_k"] | None
    reduction: Literal["ordered", "atomic"] | None
    splits: int


_OPTION_NAMES = frozenset(GemmOptions.__annotations__)

# For a vector a, b or both: the keys that give a result the axes of a matrix product, and that
# take them away again.
_ALL = slice(None)
_VECTOR_KEYS: dict[tuple[bool, bool], tuple[Any, Any]] = {
    (False, False): (None, None),
    (True, False): ((..., None, _ALL), (..., 0, _ALL)),
    (False, True): ((..., None), (..., 0)),
    (True, True): ((..., None, None), (0, 0)),
}


def _term(value: object, name: str, sums: DType, widen: Any = None) -> Operand:
    """An operand of the epilogue. Its type follows the sums', and never decides the result's."""
    term = operand(value, name)
    if term.dtype != sums and not (sums == FLOAT32 and TYPES[term.dtype] in WIDE_FLOATS):
        _types.check_real(term.dtype, name)
        if sums == INT32 and not _types.is_integer(term.dtype):
            return _term(term, name, FLOAT32, widen)
        term = converted(term, sums, name, f"sums in {sums}")
    return term[widen] if widen and term.ndim else term


def _bias(value: object, name: str, sums: DType, columns: int) -> Operand | None:
    if value is None:
        return None
    bias = _term(value, name, sums)
    return bias if bias.ndim else np.broadcast_to(bias, (columns,))


def _scale(value: object, name: str) -> Operand | None:
    if value is None:
        return None
    scale = _term(value, name, FLOAT32)
    if scale.ndim == 1 and name == "a_scale" and scale.shape[0] != 1:
        raise Error(f"a_scale has the shape {scale.shape}: write scale[:, None] for one a row")
    return scale if scale.ndim >= 2 else scale[(None,) * (2 - scale.ndim)]


def _weights(connection: _native.Connection | None, b: Operand) -> Operand:
    if b.ndim == 1:
        b = b[:, None]
    if TYPES[b.dtype] == I4 and connection and not isinstance(b, Remote):
        return pack_int4(connection, b)
    return b


def _sum_types(a: Operand, result_type: int) -> tuple[DType, ...]:
    """The types that the epilogue might be in, the best first."""
    if a.dtype == INT8 and result_type in (0, TYPES[INT32]):
        return (INT32,) if result_type else (INT32, FLOAT32)
    return (FLOAT64 if a.dtype == FLOAT64 else FLOAT32,)


def _describe_options(
    connection: _native.Connection | None,
    a: Operand,
    b: Operand,
    sums: DType,
    widen: Any,
    options: GemmOptions,
) -> _Options:
    if unknown := options.keys() - _OPTION_NAMES:
        raise TypeError(f"gemm() got an unexpected keyword argument {min(unknown)!r}")
    extras = options.get("extras", ())
    if not all(isinstance(each, tuple | list) and len(each) == 2 for each in extras):
        raise Error('extras must hold pairs, such as ("add", x) or ("multiply", x)')
    gate = options.get("gate")
    return (
        _scale(options.get("a_scale"), "a_scale"),
        _scale(options.get("b_scale"), "b_scale"),
        options.get("a_block", (0, 0)),
        options.get("b_block", (0, 0)),
        None if gate is None else _weights(connection, factors(a, gate, "gate")[1]),
        _scale(options.get("gate_scale"), "gate_scale"),
        _bias(options.get("gate_bias"), "gate_bias", sums, b.shape[-1]),
        tuple((how, _term(extra, "an extra", sums, widen)) for how, extra in extras),
        options.get("precision"),
        options.get("schedule"),
        options.get("reduction"),
        options.get("splits", 0),
    )


def describe(
    connection: _native.Connection | None,
    a: Argument,
    b: Argument,
    c: Argument | None,
    alpha: float,
    beta: float,
    bias: Argument | None,
    activation: str | None,
    out: object,
    dtype: DTypeLike | None,
    options: GemmOptions,
) -> tuple[_Gemm, Any]:
    """Also gives the key, if any, that takes from the result the axes that a vector lacks.

    A builder has no connection, and packs int4 weights itself.
    """
    a, b = factors(a, b)
    if not (a.ndim and b.ndim):
        raise Error(f"{'b' if a.ndim else 'a'} has no axes; it must be a vector or a matrix")
    widen, narrow = _VECTOR_KEYS[a.ndim == 1, b.ndim == 1]
    if a.ndim == 1:
        a = a[None]
    b = _weights(connection, b)

    target, result_type = destination(out, dtype)
    if widen and target is not None:
        target = target[widen] if target.ndim else target[None, None]

    if not beta and bias is None and not options:
        return (a, b, None, alpha, beta, None, activation, target, result_type, None), narrow
    candidates = _sum_types(a, result_type)
    for sums in candidates:
        addend = _term(c, "c", sums, widen) if beta and c is not None else None
        offsets = _bias(bias, "bias", sums, b.shape[-1])
        rare = _describe_options(connection, a, b, sums, widen, options) if options else None
        fields = a, b, addend, alpha, beta, offsets, activation, target, result_type, rare
        if sums is candidates[-1] or _native.accepts_gemm(fields):
            break
    return fields, narrow
