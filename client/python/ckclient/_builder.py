from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from . import _gemm, _native
from ._all_ops import AllOps
from ._error import Error
from ._gemm import Activation, GemmOptions, Precision
from ._operands import destination, einsum_factors
from ._ops import Argument, Kind, Word
from ._program import Program
from ._size import Size, code_of
from ._tensor import Tensor, dense_strides, packed_nibbles
from ._types import I4, Array, dtype_of, type_of
from ._value import Value

if TYPE_CHECKING:
    from ._client import Client

_ALIGNMENT = 256


def _in_memory_order(array: Array) -> tuple[Array, tuple[int, ...]]:
    """The array with its outermost axis first, and its own strides once that is dense."""
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    stored = array.transpose(order)
    strides = dense_strides(stored.shape)
    return stored, tuple(strides[order.index(axis)] for axis in range(array.ndim))


class Builder(AllOps):
    """Describes a program, from Client.builder(). It has a Client's ops, which here give Values.

    An array or a Tensor that is given to an op becomes a constant. Once an op has been refused, the
    builder is of no more use.
    """

    __module__ = "ckclient"

    def __init__(self, client: Client, reproducible: bool) -> None:
        self._client = client
        self._open: _native.Builder | None = _native.Builder(reproducible)
        self._size_names: dict[int, str] = {}
        self._outputs: dict[str, Value] = {}
        self._constants: dict[int, tuple[object, Value]] = {}  # by the id of what each was made of
        self._weights: list[tuple[int, Array]] = []
        self._weight_bytes = 0
        self._called: list[Program] = []  # they lend their constants until build()

    @property
    def _draft(self) -> _native.Builder:
        if self._open is None:
            raise Error("the builder has already built its program")
        return self._open

    def _size(self, code: int) -> Size:
        return Size(self._draft, code, self._size_names.get(code))

    def size(self, name: str, maximum: int) -> Size:
        """A length that each run chooses, from 0 to `maximum`, by the shapes of its inputs."""
        code = self._draft.size(name, maximum)
        self._size_names[code] = name
        return self._size(code)

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | Size]) -> Value:
        element = dtype_of(dtype)
        lengths = tuple(code_of(each, self._draft) for each in shape)
        described = self._draft.input(name, (type_of(element, name), 0, lengths, lengths))
        value = Value(self, *described[0])
        value._is_result = False
        return value

    def constant(self, array: Argument, dtype: DTypeLike | None = None) -> Value:
        """A constant Tensor, or an array, which build() copies: leave it alone until then."""
        given = self._operand(array, "the constant")
        if dtype is not None and given.dtype != dtype_of(dtype):
            given = np.asarray(given).astype(dtype_of(dtype))
        return self._value(given)

    def _add_weight(self, array: Array) -> Value:
        code = type_of(array.dtype, "a constant")
        stored, strides = packed_nibbles(array) if code == I4 else _in_memory_order(array)
        value = Value(self, *self._draft.weight(code, self._weight_bytes, array.shape, strides)[0])
        self._weights.append((self._weight_bytes, stored))
        self._weight_bytes += -(-stored.nbytes // _ALIGNMENT) * _ALIGNMENT
        return value

    def _value(self, given: object) -> Value:
        if isinstance(given, Value):
            if given._builder is not self:
                raise Error(f"{given} belongs to another builder")
            return given
        if id(given) not in self._constants:
            found = self._operand(given, "an operand")
            if isinstance(found, Tensor):
                value = Value(self, *self._draft.constant(found)[0])
            else:
                value = self._add_weight(found)
            value._is_result = False
            self._constants[id(given)] = given, value
        return self._constants[id(given)][1]

    def _with_values(self, fields: object) -> Any:
        if isinstance(fields, tuple):
            return tuple(map(self._with_values, fields))
        return self._value(fields) if isinstance(fields, np.ndarray | Tensor | Value) else fields

    def _apply(
        self,
        kind: Kind,
        operands: Sequence[object],
        *words: Word,
        out: object = None,
        dtype: DTypeLike | None = None,
    ) -> Any:
        if out is not None:
            raise Error("a builder's ops take no out: name the result with output()")
        values = tuple(None if each is None else self._value(each) for each in operands)
        codes = tuple(code_of(w, self._draft) if isinstance(w, Size) else w for w in words)
        described = self._draft.apply(kind, values, codes, (), destination(None, dtype)[1])
        results = tuple(Value(self, *each) for each in described)
        return results[0] if len(results) == 1 else results

    def gemm(
        self,
        a: Argument,
        b: Argument,
        c: Argument | None = None,
        alpha: float = 1,
        beta: float = 0,
        bias: Argument | None = None,
        activation: Activation | None = None,
        *,
        dtype: DTypeLike | None = None,
        **options: Unpack[GemmOptions],
    ) -> Any:
        """As Client.gemm()."""
        fields, narrow = _gemm.describe(
            None, a, b, c, alpha, beta, bias, activation, None, dtype, options
        )
        result = Value(self, *self._draft.gemm(self._with_values(fields))[0])
        return result[narrow] if narrow else result

    def einsum(
        self,
        subscripts: str,
        a: Argument,
        b: Argument,
        *,
        dtype: DTypeLike | None = None,
        precision: Precision | None = None,
    ) -> Value:
        """As Client.einsum()."""
        left, right = self._with_values(einsum_factors(a, b))
        described = self._draft.einsum(
            subscripts, left, right, *destination(None, dtype), precision
        )
        return Value(self, *described[0])

    def copy(self, x: Argument) -> Value:
        return Value(self, *self._draft.copy(self._value(x)._number)[0])

    def call(self, program: Program, /, **inputs: Argument) -> dict[str, Value]:
        """Adds all the ops of a program that this client built or loaded, and gives its outputs."""
        if program._client is not self._client and not program.reference:
            raise Error("the program belongs to another client")
        if inputs.keys() != program.inputs.keys():
            raise Error(f"the inputs are {', '.join(program.inputs)}, not {', '.join(inputs)}")
        given = [
            self._value(self._operand(inputs[name], name, dtype))._number
            for name, dtype in program.inputs.items()
        ]
        numbers = np.array(given + [0] * len(program.outputs), np.uint32)
        self._draft.call(program._handle, numbers)
        self._called.append(program)
        outputs = zip(program.outputs, numbers[len(given) :].tolist(), strict=True)
        return {name: Value(self, *self._draft.describe(number)) for name, number in outputs}

    def output(self, name: str, value: Argument) -> None:
        result = self._value(value)
        if not result._is_result or any(result is each for each in self._outputs.values()):
            result = self.copy(result)
        self._draft.output(name, result._number)
        self._outputs[name] = result

    def _upload(self) -> _native.Buffer | None:
        if not self._weights:
            return None
        everything = np.zeros(self._weight_bytes, np.uint8)
        for offset, stored in self._weights:
            np.ndarray(stored.shape, stored.dtype, everything.data, offset)[...] = stored
        return self._client._connection.constant(everything)

    def build(self) -> Program:
        """Sends the program to the daemon, with all its arrays in one constant buffer."""
        draft, weights = self._draft, self._upload()
        self._open = None
        try:
            built = draft.build(self._client._connection, weights)
        finally:  # its Values keep it alive
            self._weights.clear()
            self._constants.clear()
            self._outputs.clear()
            self._called.clear()
        return Program(self._client, built)
