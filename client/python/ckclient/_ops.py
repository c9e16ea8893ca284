"""What an op's method builds on, so that it works on a Client and on a Builder alike."""

from __future__ import annotations

import enum
import operator
import struct
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

from numpy.typing import DTypeLike

from . import _operands
from ._error import Error
from ._size import Size
from ._tensor import Input, Operand, Remote, native
from ._types import DType

# An array, a Tensor, or on a Builder one of its values.
Argument: TypeAlias = Input | Remote

# One of an op's attributes. None leaves a word at its default, and bytes fill whole words.
Word: TypeAlias = SupportsIndex | bytes | Size | None

MAX_RANK, MAX_OPERANDS = 8, 10
REST = -(2**63) + 1  # CK_SIZE_REST
ACTIVATIONS = ("identity", "relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh")


class Kind(enum.IntEnum):
    """ck_op_kind."""

    RESHAPE = 4
    PERMUTE = 5
    SLICE = 6
    EXPAND = 7
    CONCAT = 8
    MAP = 9
    SOFTMAX = 10
    NORM = 11
    GATHER = 12
    PAD = 13
    CONV = 14
    POOL = 15
    RESIZE = 16
    ATTENTION = 17
    ROPE = 18
    APPEND = 19
    REDUCE = 20
    SEGMENTED_REDUCE = 21
    REDUCE_BY_KEY = 22
    SCAN = 23
    SELECT = 24
    UNIQUE = 25
    HISTOGRAM = 26
    DIFFERENCE = 27
    SORT = 28
    MERGE = 29
    TOP_K = 30
    NTH = 31
    SEARCH = 32


def real(value: float | None) -> Word:
    """For an attribute that is a double."""
    return None if value is None else struct.pack("d", value)


def size(value: int | Size, name: str) -> Word:
    """For an attribute that may be a builder's size, and so must not be negative."""
    if not isinstance(value, Size) and (value is None or operator.index(value) < 0):
        raise Error(f"{name} is {value}; it must be a number from 0 up, or a builder's size")
    return value


def choice(value: object, name: str, choices: Sequence[str | None]) -> int:
    """For an attribute that is an enum. None is the first choice."""
    if value is not None and not (isinstance(value, str) and value in choices):
        raise Error(f"{name} is {value!r}; it must be one of {', '.join(map(str, choices))}")
    return 0 if value is None else choices.index(value)


def padded(words: Sequence[Word], length: int, name: str) -> list[Word]:
    """For an attribute that is an array, whose other elements keep their defaults."""
    if len(words) > length:
        raise Error(f"{name} has {len(words)} elements; the most is {length}")
    return [*words, *[None] * (length - len(words))]


class Ops:
    """The base of the mixins that hold the ops."""

    def _operand(self, value: object, name: str, like: DType | None = None) -> Operand:
        """With a dtype, a shape and an ndim. Python's numbers and lists take the type `like`.

        On a Builder, an axis's length may be a Size, or None if that is unknown.
        """
        if like is not None and type(value) in _operands.UNTYPED:
            return _operands.typed(value, like, name)
        found = _operands.operand(value, name)
        return found if isinstance(found, Remote) else native(found)

    def _along(self, x: Argument, axis: int | None) -> tuple[Argument, int]:
        """As in NumPy, an axis of None stands for all the elements, in row-major order."""
        return (self._apply(Kind.RESHAPE, [x], 1, REST), 0) if axis is None else (x, axis)

    def _apply(
        self,
        kind: Kind,
        operands: Sequence[object],
        *words: Word,
        out: object = None,
        dtype: DTypeLike | None = None,
    ) -> Any:
        """Runs or adds an op, and gives its result, or a tuple if it has several.

        Absent operands are None. `words` are the fields of its struct of attributes, in order; the
        rest keep their defaults. `dtype` is the first result's. An append gives its cache.
        """
        raise NotImplementedError
