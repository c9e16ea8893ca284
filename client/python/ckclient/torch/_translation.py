"""Writes the nodes of an ATen graph into a Builder, one by one. The daemon does all the fusing."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import sympy
import torch
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._sympy import functions

from .. import fn
from .._builder import Builder
from .._error import Error
from .._size import Size
from .._types import DType
from .._value import Value
from ._tensors import element_type, peek

aten = torch.ops.aten

# Takes the Translation, and then the operator's arguments by position, with defaults filled in.
# Tensors arrive as Values, and symbolic numbers as they are.
Rule: TypeAlias = Callable[..., Any]
Length: TypeAlias = int | Size

RULES: dict[object, Rule] = {}
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
ANY_LENGTH = 2**31 - 1


def rule(*operators: Any) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(operators, function))
        return function

    return register


def require(condition: object, what: str) -> None:
    if not condition:
        raise Error(what, "CK_ERR_UNSUPPORTED")


def expression(number: Any) -> sympy.Expr:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.Integer(number)


def example(number: Any) -> Any:
    """Its value during tracing, for a choice on which PyTorch has already placed a guard."""
    return number.node.hint if isinstance(number, SYMBOLIC) else number


def traced(node: Node) -> Any:
    """A fake tensor, a number, or a sequence of those."""
    return node.meta.get("val")


def symbols_of(value: Any) -> list[sympy.Symbol]:
    """In an order that is the same in every process."""
    if isinstance(value, torch.Tensor | tuple | list):
        parts = value.shape if isinstance(value, torch.Tensor) else value
        return [symbol for each in parts for symbol in symbols_of(each)]
    return sorted(expression(value).free_symbols, key=str) if isinstance(value, SYMBOLIC) else []


_FORMULAS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "FloorDiv": lambda a, b: fn.divide(a - a % b, b),
    "IntTrueDiv": operator.truediv,
    "FloatTrueDiv": operator.truediv,
    "Max": fn.maximum,
    "Min": fn.minimum,
    **dict.fromkeys(("Mod", "PythonMod"), operator.mod),
    **dict.fromkeys(("Pow", "PowByNatural", "FloatPow"), operator.pow),
}


def _evaluate(formula: sympy.Expr, symbols: dict[sympy.Symbol, Any]) -> Any:
    """As a map's expression."""
    if formula.is_number:
        return int(formula) if formula.is_Integer else float(formula)
    if formula.is_Symbol:
        return symbols[formula]
    kind, parts = type(formula).__name__, [_evaluate(each, symbols) for each in formula.args]
    if kind == "ToFloat":
        return parts[0].astype("float64")
    if kind == "OpaqueUnaryFn_sqrt":
        return fn.sqrt(parts[0])
    require(kind in _FORMULAS, f"ckd has no number like {formula}")
    return functools.reduce(_FORMULAS[kind], parts)


class Translation:
    def __init__(self, builder: Builder, sizes: dict[sympy.Symbol, tuple[str, int]]) -> None:
        """`sizes` names each free length, and gives its maximum."""
        self.b = builder
        self.values: dict[Node, Any] = {}
        self.integers: dict[sympy.Symbol, Value] = {}
        # Only a program's first few sizes can vary within a batch, so these precede derived ones.
        self._sizes: dict[sympy.Expr, Length] = {
            symbol: builder.size(*described) for symbol, described in sizes.items()
        }

    def add_input(self, node: Node, name: str) -> None:
        fake = traced(node)
        require(isinstance(fake, torch.Tensor), "an operand is no tensor")
        require(fake.device.type == "cpu", f"a tensor is on {fake.device}")
        require(fake.layout == torch.strided, "a tensor is sparse")
        self.values[node] = self.b.input(name, element_type(fake.dtype), self.lengths(fake.shape))

    def add_weights(self, nodes: Iterable[Node], weights: Iterable[torch.Tensor]) -> None:
        """All at once, so that graphs which differ in other ways still have equal constants."""
        stored: dict[object, Value] = {}  # tied weights are stored once
        for node, weight in zip(nodes, weights, strict=True):
            array = peek(weight)
            key = array.ctypes.data, array.dtype, array.shape, array.strides
            if key not in stored:
                stored[key] = self.b.constant(array)
            self.values[node] = stored[key]

    def add(self, node: Node) -> None:
        self.node = node
        if node.target is operator.getitem:
            results, position = map_arg(node.args, self._argument)
            require(position < len(results), "only some of its results are supported")
            self.values[node] = results[position]
            return
        require(node.target in RULES, "ckd has no such op")
        require(self.result is None or self.result.device.type == "cpu", "it is not on the CPU")
        args, kwargs = map_arg((node.args, node.kwargs), self._argument)
        rest = node.target._schema.arguments[len(args) :]
        filled = (kwargs.get(each.name, each.default_value) for each in rest)
        self.values[node] = RULES[node.target](self, *args, *filled)

    def _argument(self, node: Node) -> Any:
        return self.values[node] if node in self.values else traced(node)

    @property
    def result(self) -> torch.Tensor:
        """The current node's first, as a fake."""
        fake = traced(self.node)
        return fake[0] if isinstance(fake, tuple | list) else fake

    @property
    def dtype(self) -> DType:
        return element_type(self.result.dtype)

    @property
    def shape(self) -> list[Length]:
        return self.lengths(self.result.shape)

    def operand(self, position: int = 0) -> torch.Tensor:
        """One of the current node's, as a fake, whose shape is always known."""
        return traced(self.node.args[position])

    def cast(self, x: Value, dtype: DType | None = None) -> Any:
        wanted = self.dtype if dtype is None else dtype
        return x if x.dtype == wanted else self.b.cast(x, wanted)

    def number(self, number: Any) -> Any:
        """A symbolic number as a Value, and anything else as it is."""
        if not isinstance(number, SYMBOLIC):
            return number
        formula, symbols = expression(number), symbols_of(number)
        if not symbols:
            return example(number)
        require(all(each.is_integer for each in symbols), "a number varies from call to call")
        for each in symbols:
            if each not in self.integers:
                ones = self.b.map(lambda: 1, shape=[self.size_of(each)], dtype="int64")
                self.integers[each] = self.b.sum(ones)

        def compute(*elements: Any) -> Any:
            return _evaluate(formula, dict(zip(symbols, elements, strict=True)))

        return self.b.map(compute, *(self.integers[each] for each in symbols))

    def lengths(self, numbers: Iterable[Any]) -> list[Length]:
        return [self.length(each) for each in numbers]

    def length(self, number: Any) -> Any:
        for symbol in symbols_of(number):
            require(
                number.node.shape_env.bound_sympy(symbol).lower >= 0, "a length may be negative"
            )
        return self.size_of(expression(number))

    def size_of(self, formula: sympy.Expr) -> Any:
        if formula.is_Integer:
            return int(formula)
        if formula not in self._sizes:
            self._sizes[formula] = self._derive(formula, formula.args)
        return self._sizes[formula]

    def _derive(self, formula: sympy.Expr, parts: Sequence[sympy.Expr]) -> Any:
        def fold(function: Callable[[Any, Any], Any], terms: Iterable[sympy.Expr]) -> Any:
            return functools.reduce(function, sorted(map(self.size_of, terms), key=_numbers_last))

        if formula.is_Add:  # no step may be negative
            taken = [-each for each in parts if each.could_extract_minus_sign()]
            given = [each for each in parts if not each.could_extract_minus_sign()]
            require(given, f"the length {formula} is negative")
            total = fold(operator.add, given)
            return total - fold(operator.add, taken) if taken else total
        if formula.is_Mul:
            return fold(operator.mul, parts)
        if formula.is_Pow and parts[1].is_Integer and parts[1] > 0:
            return fold(operator.mul, [parts[0]] * int(parts[1]))
        if isinstance(formula, functions.FloorDiv):
            return self.size_of(parts[0]) // self.size_of(parts[1])
        if isinstance(formula, functions.Mod | functions.PythonMod):
            whole, part = map(self.size_of, parts)
            return whole - whole // part * part
        if isinstance(formula, functions.Max | sympy.Max):
            return fold(Size.at_least, parts)
        require(isinstance(formula, functions.Min | sympy.Min), f"ckd has no length like {formula}")
        return fold(Size.at_most, parts)


def _numbers_last(length: Length) -> bool:
    return isinstance(length, int)
