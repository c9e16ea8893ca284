"""The ops that rearrange elements. In a program, all but concat are views where they can be."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._error import Error
from ._ops import MAX_OPERANDS, MAX_RANK, REST, Argument, Kind, Ops, padded, size
from ._size import Size


def _lengths(shape: Any) -> list[Any]:
    return list(shape) if np.iterable(shape) else [shape]


class ShapeOps(Ops):
    def reshape(
        self, x: Argument, shape: int | Size | Sequence[int | Size], *, out: object = None
    ) -> Any:
        """The same elements in row-major order. One length may be -1."""
        words = [REST if each == -1 else size(each, "a length") for each in _lengths(shape)]
        return self._apply(
            Kind.RESHAPE, [x], len(words), *padded(words, MAX_RANK, "shape"), out=out
        )

    def expand(
        self, x: Argument, shape: int | Size | Sequence[int | Size], *, out: object = None
    ) -> Any:
        """x broadcast against `shape`."""
        words = [size(each, "a length") for each in _lengths(shape)]
        return self._apply(Kind.EXPAND, [x], len(words), *padded(words, MAX_RANK, "shape"), out=out)

    def permute(self, x: Argument, axes: Sequence[int], *, out: object = None) -> Any:
        """As np.transpose(x, axes)."""
        given = self._operand(x, "x")
        if len(axes) != given.ndim:
            raise Error(f"axes is {tuple(axes)}, but x has the shape {given.shape}")
        return self._apply(Kind.PERMUTE, [given], *axes, out=out)

    def slice(
        self,
        x: Argument,
        axis: int,
        start: int | Size,
        length: int | Size,
        step: int = 1,
        *,
        out: object = None,
    ) -> Any:
        """`length` elements along one axis, from `start` on."""
        words = axis, size(start, "start"), size(length, "length"), step
        return self._apply(Kind.SLICE, [x], *words, out=out)

    def concat(
        self, arrays: Sequence[Argument], axis: int | None = 0, *, out: object = None
    ) -> Any:
        """As np.concatenate(), for arrays of one type."""
        parts, axis = [self._along(each, axis)[0] for each in arrays], axis or 0
        while len(parts) > MAX_OPERANDS:
            starts = range(0, len(parts), MAX_OPERANDS)
            parts = [self.concat(parts[at : at + MAX_OPERANDS], axis) for at in starts]
        return self._apply(Kind.CONCAT, parts, axis, out=out)
