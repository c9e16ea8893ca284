"""Sorting, merging, top-k and searching.

Keys compare as NumPy's do: -0 equals +0, equal keys keep their order, and NaNs come last. They do
so in a descending order too, unless `nan_is_largest` puts them first, as PyTorch does.
"""

from __future__ import annotations

from typing import Any

from numpy.typing import DTypeLike

from ._error import Error
from ._ops import Argument, Kind, Ops, Word, choice, size
from ._size import Size
from ._types import dtype_of, type_of

_KEYS, _INDICES, _KEYS_AND_INDICES = range(3)  # ck_sort_results


def _bits(bits: tuple[int, int] | None) -> tuple[Word, Word]:
    if bits is not None and (len(bits) != 2 or bits[0] >= bits[1] or bits[0] < 0):
        raise Error(f"bits is {bits}; it must be (begin, end), with 0 <= begin < end")
    return bits or (None, None)


def _index(dtype: DTypeLike) -> Word:
    return type_of(dtype_of(dtype), "index_dtype")


class OrderOps(Ops):
    def sort(
        self,
        x: Argument,
        axis: int | None = -1,
        *,
        values: Argument | None = None,
        offsets: Argument | None = None,
        descending: bool = False,
        nan_is_largest: bool = False,
        bits: tuple[int, int] | None = None,
        return_indices: bool = False,
        index_dtype: DTypeLike = "int64",
        out: object = None,
    ) -> Any:
        """As np.sort(x, axis, kind="stable"). With `values` or `return_indices` it gives a pair.

        `offsets` cuts the axis into segments that are sorted apart. With `bits`, integers compare
        by bits [begin, end) alone.
        """
        values = None if values is None else self._along(values, axis)[0]
        x, axis = self._along(x, axis)
        results = _KEYS_AND_INDICES if return_indices else _KEYS
        words = axis, descending, nan_is_largest, results, _index(index_dtype), *_bits(bits)
        return self._apply(Kind.SORT, [x, values, offsets], *words, out=out)

    def argsort(
        self,
        x: Argument,
        axis: int | None = -1,
        *,
        offsets: Argument | None = None,
        descending: bool = False,
        nan_is_largest: bool = False,
        bits: tuple[int, int] | None = None,
        index_dtype: DTypeLike = "int64",
        out: object = None,
    ) -> Any:
        """As np.argsort(x, axis, kind="stable"), with the options of sort()."""
        x, axis = self._along(x, axis)
        words = axis, descending, nan_is_largest, _INDICES, _index(index_dtype), *_bits(bits)
        return self._apply(Kind.SORT, [x, None, offsets], *words, out=out)

    def topk(
        self,
        x: Argument,
        k: int | Size,
        axis: int | None = -1,
        *,
        largest: bool = True,
        nan_is_largest: bool = False,
        index_dtype: DTypeLike = "int64",
        out: object = None,
    ) -> Any:
        """The k largest or smallest elements along an axis, in order, and their indices."""
        x, axis = self._along(x, axis)
        words = axis, largest, nan_is_largest, _index(index_dtype), size(k, "k")
        return self._apply(Kind.TOP_K, [x], *words, out=out)

    def nth_element(
        self,
        x: Argument,
        n: int,
        axis: int | None = -1,
        *,
        descending: bool = False,
        nan_is_largest: bool = False,
        index_dtype: DTypeLike = "int64",
        out: object = None,
    ) -> Any:
        """The element that a sort would put at `n`, and its index. The axis stays, with size 1."""
        x, axis = self._along(x, axis)
        words = axis, descending, nan_is_largest, _index(index_dtype), n
        return self._apply(Kind.NTH, [x], *words, out=out)

    def merge(
        self,
        a: Argument,
        b: Argument,
        axis: int = -1,
        *,
        values: tuple[Argument, Argument] | None = None,
        descending: bool = False,
        nan_is_largest: bool = False,
        out: object = None,
    ) -> Any:
        """Merges two sorted arrays, with a's ties first. With `values` for each it gives a pair."""
        if values is not None and (not isinstance(values, (tuple, list)) or len(values) != 2):
            raise Error("values must be a pair: those of a, and those of b")
        operands = [a, b, *(values or ())]
        return self._apply(Kind.MERGE, operands, axis, descending, nan_is_largest, out=out)

    def searchsorted(
        self,
        keys: Argument,
        x: Argument,
        side: str = "left",
        *,
        descending: bool = False,
        nan_is_largest: bool = False,
        index_dtype: DTypeLike | None = None,
        out: object = None,
    ) -> Any:
        """As np.searchsorted(), for arrays of one type. `keys` may have a row for each row of x."""
        given = self._operand(keys, "sorted")
        operands = [given, self._operand(x, "x", like=given.dtype)]
        words = descending, nan_is_largest, choice(side, "side", ("left", "right"))
        return self._apply(Kind.SEARCH, operands, *words, out=out, dtype=index_dtype)
