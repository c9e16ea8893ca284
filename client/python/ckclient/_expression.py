"""Expressions for `map`, written with Python's operators and the functions of `ckclient.fn`."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ._error import Error
from ._types import dtype_of, type_of

MAX_NODES = 24


def _numbered(first: int, names: str) -> dict[str, int]:
    return {name: first + i for i, name in enumerate(names.split())}


# ck_function
FUNCTIONS = {
    **_numbered(0, "operand constant index cast"),
    **_numbered(
        16,
        "negate abs sign reciprocal sqrt rsqrt exp log sin cos erf floor ceil round relu gelu "
        "gelu_tanh silu sigmoid tanh softplus not is_nan is_infinite",
    ),
    **_numbered(
        64,
        "add subtract multiply divide remainder modulo power min max equal not_equal less "
        "less_equal and or xor",
    ),
    "where": 128,
}


_Method: TypeAlias = Callable[["Expression", "Term"], "Expression"]


def _operator(function: str) -> tuple[_Method, _Method]:
    """A method, and its reflection."""
    return lambda a, b: Expression(function, a, b), lambda b, a: Expression(function, a, b)


class Expression:
    """An element of one of a map's operands, or something computed from them."""

    __array_ufunc__ = None  # so that NumPy's numbers defer to the operators here
    __hash__ = object.__hash__

    def __init__(
        self, function: str, *arguments: Term, number: int = 0, dtype: DTypeLike | None = None
    ) -> None:
        self.function, self.arguments, self.number = function, arguments, number
        self.type = 0 if dtype is None else type_of(dtype_of(dtype), "dtype")

    def astype(self, dtype: DTypeLike) -> Expression:
        return Expression("cast", self, dtype=dtype)

    def __bool__(self) -> NoReturn:
        raise Error("an expression has no truth value: use fn.where(), &, | and ~")

    def __neg__(self) -> Expression:
        return Expression("negate", self)

    def __abs__(self) -> Expression:
        return Expression("abs", self)

    def __invert__(self) -> Expression:
        return Expression("not", self)

    __add__, __radd__ = _operator("add")
    __sub__, __rsub__ = _operator("subtract")
    __mul__, __rmul__ = _operator("multiply")
    __mod__, __rmod__ = _operator("modulo")
    __pow__, __rpow__ = _operator("power")
    __and__, __rand__ = _operator("and")
    __or__, __ror__ = _operator("or")
    __xor__, __rxor__ = _operator("xor")

    def __truediv__(self, other: Term) -> Expression:
        return _true_quotient(self, other)

    def __rtruediv__(self, other: Term) -> Expression:
        return _true_quotient(other, self)

    def __eq__(self, other: Term) -> Expression:  # type: ignore[override]
        return Expression("equal", self, other)

    def __ne__(self, other: Term) -> Expression:  # type: ignore[override]
        return Expression("not_equal", self, other)

    def __lt__(self, other: Term) -> Expression:
        return Expression("less", self, other)

    def __le__(self, other: Term) -> Expression:
        return Expression("less_equal", self, other)

    def __gt__(self, other: Term) -> Expression:
        return Expression("less", other, self)

    def __ge__(self, other: Term) -> Expression:
        return Expression("less_equal", other, self)


Term: TypeAlias = Expression | bool | int | float | np.number | np.bool_


def _true_quotient(a: Term, b: Term) -> Expression:
    """Integers would divide as integers, so one side is made a float."""
    if isinstance(a, Expression) and isinstance(b, Expression):
        return Expression("divide", a * 1.0, b)
    return Expression(
        "divide", *(float(each) if isinstance(each, int | np.integer) else each for each in (a, b))
    )


def _constant(value: object) -> bytes:
    """Python's numbers adapt to what they meet, and NumPy's keep their types."""
    number = np.asarray(value) if isinstance(value, int | np.generic) else None
    adapts = type(value) in (int, float)
    if type(value) is float:
        kind, bits = type_of(dtype_of("float32"), "a constant"), struct.pack("d", value)
    elif number is None or number.dtype == object:
        raise Error(f"an expression cannot hold {value!r}: pass arrays as operands of map()")
    else:
        kind = type_of(number.dtype, "a constant")
        is_whole = number.dtype.kind in "biu"
        bits = (
            struct.pack("Q", int(number) % 2**64) if is_whole else struct.pack("d", float(number))
        )
    return struct.pack("6B2x", FUNCTIONS["constant"], kind, 0, 0, 0, adapts) + bits


def nodes_of(root: Term) -> list[bytes]:
    """Each a ck_map_node."""
    nodes: list[bytes] = []
    seen: dict[int, int] = {}

    def visit(term: Term) -> int:
        if not isinstance(term, Expression):
            nodes.append(_constant(term))
        elif id(term) in seen:
            return seen[id(term)]
        else:
            arguments = [visit(each) for each in term.arguments] or [term.number]
            a, b, c = [*arguments, 0, 0][:3]
            nodes.append(struct.pack("5B11x", FUNCTIONS[term.function], term.type, a, b, c))
            seen[id(term)] = len(nodes) - 1
        if len(nodes) > MAX_NODES:
            raise Error(
                f"the expression has more than {MAX_NODES} nodes: split it into several maps"
            )
        return len(nodes) - 1

    visit(root)
    return nodes
