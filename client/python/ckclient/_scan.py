"""Reductions, scans, selection and histograms."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ._error import Error
from ._ops import Argument, Kind, Ops, choice, real

Axes: TypeAlias = int | Sequence[int] | None

FOLDS = ("sum", "product", "min", "max", "mean", "argmin", "argmax")
_OFFSET = np.dtype(np.int64)


def _bits(axis: Any, ndim: int) -> int | None:
    if axis is None:
        return None
    axes = [operator.index(each) for each in (axis if np.iterable(axis) else [axis])]
    if not all(-ndim <= each < ndim for each in axes):
        raise Error(f"axis is {axis}, but x has {ndim} axes")
    if len({each % ndim for each in axes}) < len(axes):
        raise Error(f"axis is {axis}, which names an axis twice")
    return sum(1 << each % ndim for each in axes)


class ScanOps(Ops):
    def reduce(
        self,
        x: Argument,
        fold: str = "sum",
        axis: Axes = None,
        *,
        keepdims: bool = False,
        dtype: DTypeLike | None = None,
        out: object = None,
    ) -> Any:
        """Folds some axes, by default all: sum, product, min, max, mean, argmin or argmax."""
        given = self._operand(x, "x")
        words = choice(fold, "fold", FOLDS), _bits(axis, given.ndim), bool(keepdims)
        return self._apply(Kind.REDUCE, [given], *words, out=out, dtype=dtype)

    def sum(self, x: Argument, axis: Axes = None, **options: Any) -> Any:
        """As np.sum(). This and the next six take reduce()'s options."""
        return self.reduce(x, "sum", axis, **options)

    def prod(self, x: Argument, axis: Axes = None, **options: Any) -> Any:
        return self.reduce(x, "product", axis, **options)

    def min(self, x: Argument, axis: Axes = None, **options: Any) -> Any:
        return self.reduce(x, "min", axis, **options)

    def max(self, x: Argument, axis: Axes = None, **options: Any) -> Any:
        return self.reduce(x, "max", axis, **options)

    def mean(self, x: Argument, axis: Axes = None, **options: Any) -> Any:
        return self.reduce(x, "mean", axis, **options)

    def argmin(self, x: Argument, axis: Axes = None, **options: Any) -> Any:
        return self.reduce(x, "argmin", axis, **options)

    def argmax(self, x: Argument, axis: Axes = None, **options: Any) -> Any:
        return self.reduce(x, "argmax", axis, **options)

    def segmented_reduce(
        self,
        x: Argument,
        offsets: Argument,
        fold: str = "sum",
        *,
        dtype: DTypeLike | None = None,
        out: object = None,
    ) -> Any:
        """Row i folds x[offsets[i]:offsets[i + 1]]."""
        operands = [x, self._operand(offsets, "offsets", _OFFSET)]
        word = choice(fold, "fold", FOLDS)
        return self._apply(Kind.SEGMENTED_REDUCE, operands, word, out=out, dtype=dtype)

    def reduce_by_key(
        self,
        x: Argument,
        keys: Argument,
        fold: str = "sum",
        *,
        dtype: DTypeLike | None = None,
        out: object = None,
    ) -> Any:
        """Folds each run of equal keys. Gives (totals, each run's key, count)."""
        word = choice(fold, "fold", FOLDS)
        return self._apply(Kind.REDUCE_BY_KEY, [x, keys], word, out=out, dtype=dtype)

    def scan(
        self,
        x: Argument,
        fold: str = "sum",
        axis: int | None = -1,
        *,
        exclusive: bool = False,
        offsets: Argument | None = None,
        keys: Argument | None = None,
        dtype: DTypeLike | None = None,
        out: object = None,
    ) -> Any:
        """A running sum, product, min or max, which starts afresh at each offset or new key."""
        starts = None if offsets is None else self._operand(offsets, "offsets", _OFFSET)
        x, axis = self._along(x, axis)
        words = axis, choice(fold, "fold", FOLDS), bool(exclusive)
        return self._apply(Kind.SCAN, [x, starts, keys], *words, out=out, dtype=dtype)

    def cumsum(self, x: Argument, axis: int | None = -1, **options: Any) -> Any:
        """As np.cumsum(), but along the last axis by default. It takes scan()'s options."""
        return self.scan(x, "sum", axis, **options)

    def adjacent_difference(self, x: Argument, axis: int = -1, *, out: object = None) -> Any:
        """Each element less the one before it, and the first as it is."""
        return self._apply(Kind.DIFFERENCE, [x], axis, out=out)

    def select(self, x: Argument, flags: Argument, *, out: object = None) -> Any:
        """Gives (values, count), where values[:count] is x[flags] and the rest are zeros."""
        return self._apply(Kind.SELECT, [x, flags], False, out=out)

    def partition(self, x: Argument, flags: Argument, *, out: object = None) -> Any:
        """As select(), but the other elements follow, in reverse order."""
        return self._apply(Kind.SELECT, [x, flags], True, out=out)

    def unique(self, x: Argument, *, out: object = None) -> Any:
        """The first of each run of equal elements, as (values, count). It does not sort."""
        return self._apply(Kind.UNIQUE, [x], False, out=out)

    def run_length_encode(self, x: Argument, *, out: object = None) -> Any:
        """Gives (values, lengths, count)."""
        return self._apply(Kind.UNIQUE, [x], True, out=out)

    def histogram(
        self,
        x: Argument,
        bins: int | Argument,
        range: tuple[float, float] | None = None,
        *,
        dtype: DTypeLike | None = None,
        out: object = None,
    ) -> Any:
        """The counts of np.histogram(). `bins` is a number, with a range, or else the edges."""
        if range is None:
            if isinstance(bins, int | np.integer):
                raise Error(f"bins is {bins}, which needs a range: (lower, upper)")
            return self._apply(Kind.HISTOGRAM, [x, bins], out=out, dtype=dtype)
        if not isinstance(bins, SupportsIndex) or np.ndim(bins) != 0:
            raise Error("bins must be a number when there is a range")
        lower, upper = range
        return self._apply(
            Kind.HISTOGRAM, [x], bins, real(lower), real(upper), out=out, dtype=dtype
        )
