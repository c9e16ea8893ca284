from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from ._size import Size
from ._tensor import Remote, spelt_out
from ._types import DTYPES

if TYPE_CHECKING:
    from ._builder import Builder

_UNKNOWN = -(2**63)  # CK_SIZE_UNKNOWN


def _position(given: Any, length: Any) -> Any:
    if isinstance(given, Size):
        return given
    return length + operator.index(given) if operator.index(given) < 0 else given


def _span(item: slice, length: Any) -> tuple[Any, Any, int]:
    """The start, the count and the step. Only bounds that are all numbers get clipped."""
    step = 1 if item.step is None else operator.index(item.step)
    if step < 1:
        raise IndexError("a slice of a Value must have a positive step")
    if all(not isinstance(each, Size) for each in (length, item.start, item.stop)) and (
        length is not None
    ):
        chosen = range(length)[item]
        return chosen.start, len(chosen), step
    start = 0 if item.start is None else _position(item.start, length)
    stop = length if item.stop is None else _position(item.stop, length)
    if stop is None:
        raise IndexError("a slice of an axis of unknown length needs an end")
    if isinstance(item.start, int) and item.start < 0 and item.stop is None:
        return start, (step - 1 - item.start) // step, step
    return start, (stop - start + (step - 1)) // step, step


class Value(Remote):
    """An input, a constant or a result in a Builder. Indexing and transposing add views.

    A length in its shape is a number, a Size, or None if no size describes it.
    """

    __module__ = "ckclient"

    def __init__(
        self, builder: Builder, number: int, code: int, shape: tuple[int, ...], view: bytes
    ) -> None:
        self._builder, self._number, self._view = builder, number, view
        self._is_result = True
        self.dtype, self.ndim = DTYPES[code], len(shape)
        self.shape = tuple(
            each if each >= 0 else None if each == _UNKNOWN else builder._size(each)
            for each in shape
        )

    def __repr__(self) -> str:
        return f"ckclient.Value(shape={self.shape}, dtype={self.dtype})"

    def transpose(self, *axes: int) -> Any:
        """With its axes in this order, or reversed."""
        return self._builder.permute(self, axes or range(self.ndim)[::-1])

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        """With its last two axes exchanged."""
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def __getitem__(self, key: Any) -> Any:
        """Takes integers, sizes, slices with a positive step, None and an ellipsis."""
        view, axis = self, 0
        shape: list[Any] = []
        items = spelt_out(key, self.shape)
        for item in items:
            if item is None:
                shape.append(1)
                continue
            length = self.shape[axis]
            if not isinstance(item, slice):
                if (
                    isinstance(length, int)
                    and isinstance(item, int)
                    and not -length <= item < length
                ):
                    raise IndexError(f"index {item} is outside an axis of length {length}")
                view = self._builder.slice(view, axis, _position(item, length), 1)
            else:
                if item != slice(None):
                    view = self._builder.slice(view, axis, *_span(item, length))
                shape.append(-1 if view.shape[axis] is None else view.shape[axis])
            axis += 1
        if all(isinstance(item, slice) for item in items):
            return view
        return self._builder.reshape(view, shape)
