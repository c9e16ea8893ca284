"""Convolution, pooling and resizing, of images that are [n, channels, 1 to 3 axes of space]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ._error import Error
from ._ops import ACTIVATIONS, Argument, Kind, Ops, Word, choice, padded, real
from ._ops import size as size_word
from ._size import Size

# One number serves every axis of space.
PerAxis: TypeAlias = int | Sequence[int]
# For each axis, a number for both ends, or a pair (before, after).
Padding: TypeAlias = int | Sequence[int | tuple[int, int]]

_MAX_SPACE = 3
_MODES = ("nearest", "linear")
_TORCH_MODES = {"bilinear": "linear", "trilinear": "linear"}
_COORDINATES = (
    "half_pixel",
    "asymmetric",
    "align_corners",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
)
_ROUNDINGS = ("half_up", "half_down", "floor", "ceil")


def _each_axis(value: Any, axes: int, name: str) -> list[Any]:
    values = list(value) if np.iterable(value) else [value]
    if len(values) not in (1, axes):
        raise Error(f"{name} is {value!r}, but x has {axes} axes of space")
    return values * (axes // len(values))


def _words(value: Any, axes: int, name: str) -> list[Word]:
    return padded(_each_axis(value, axes, name), _MAX_SPACE, name)


def _sweep(stride: PerAxis, dilation: PerAxis, padding: Padding, axes: int) -> list[Word]:
    ends: list[Any] = [
        each if np.iterable(each) else (each, each) for each in _each_axis(padding, axes, "padding")
    ]
    if any(len(each) != 2 for each in ends):
        raise Error(f"padding is {padding!r}; each axis takes a number, or a pair of them")
    return [
        *_words(stride, axes, "stride"),
        *_words(dilation, axes, "dilation"),
        *_words([before for before, _ in ends], axes, "padding"),
        *_words([after for _, after in ends], axes, "padding"),
    ]


def _named_padding(name: str, window: Sequence[int], stride: PerAxis, dilation: PerAxis) -> Padding:
    if not choice(name, "padding", ("valid", "same")):
        return 0
    if set(_each_axis(stride, len(window), "stride")) != {1}:
        raise Error(f"padding is 'same', which needs a stride of 1, not {stride!r}")
    steps = _each_axis(dilation, len(window), "dilation")
    totals = [(length - 1) * step for length, step in zip(window, steps, strict=True)]
    return [(total // 2, total - total // 2) for total in totals]


class ImageOps(Ops):
    def _image(self, x: Argument) -> tuple[Any, int]:
        given = self._operand(x, "x")
        if not 1 <= given.ndim - 2 <= _MAX_SPACE:
            raise Error(f"x is {given.shape}; it must be [n, channels] and 1 to 3 axes of space")
        return given, given.ndim - 2

    def conv(
        self,
        x: Argument,
        w: Argument,
        bias: Argument | None = None,
        stride: PerAxis = 1,
        padding: Padding | str = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        *,
        activation: str | None = None,
        residual: Argument | None = None,
        scale: Argument | None = None,
        transposed: bool = False,
        output_padding: PerAxis = 0,
        out: object = None,
        dtype: DTypeLike | None = None,
    ) -> Any:
        """activation(scale * conv(x, w) + bias + residual), as PyTorch's conv1d, conv2d and conv3d.

        With `transposed`, as its conv_transpose. `padding` may also be "valid" or "same".
        """
        given, axes = self._image(x)
        filters = self._operand(w, "w", like=given.dtype)
        if isinstance(padding, str):
            window = filters.shape[2:] if filters.ndim == given.ndim else [1] * axes
            padding = _named_padding(padding, window, stride, dilation)
        single = np.dtype(np.float32)
        terms = [
            None if value is None else self._operand(value, name, like=single)
            for name, value in (("bias", bias), ("residual", residual), ("scale", scale))
        ]
        return self._apply(
            Kind.CONV,
            [given, filters, *terms],
            *_sweep(stride, dilation, padding, axes),
            groups,
            choice(activation, "activation", ACTIVATIONS),
            transposed,
            *_words(output_padding, axes, "output_padding"),
            out=out,
            dtype=dtype,
        )

    def _pool(
        self,
        x: Argument,
        window: PerAxis | None,
        sweep: tuple[PerAxis | None, PerAxis, Padding],
        words: tuple[bool, bool, bool],
        out: object,
        dtype: DTypeLike | None,
    ) -> Any:
        given, axes = self._image(x)
        lengths = _each_axis(0 if window is None else window, axes, "window")
        (stride, dilation, padding), (averages, *flags) = sweep, words
        strides = [length or 1 for length in lengths] if stride is None else stride
        return self._apply(
            Kind.POOL,
            [given],
            averages,
            *_words(lengths, axes, "window"),
            *_sweep(strides, dilation, padding, axes),
            *flags,
            out=out,
            dtype=dtype,
        )

    def max_pool(
        self,
        x: Argument,
        window: PerAxis | None = None,
        stride: PerAxis | None = None,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        *,
        out: object = None,
        dtype: DTypeLike | None = None,
    ) -> Any:
        """As PyTorch's. With no window it is global; the stride defaults to the window."""
        sweep = stride, dilation, padding
        return self._pool(x, window, sweep, (False, ceil_mode, False), out, dtype)

    def avg_pool(
        self,
        x: Argument,
        window: PerAxis | None = None,
        stride: PerAxis | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        *,
        dilation: PerAxis = 1,
        out: object = None,
        dtype: DTypeLike | None = None,
    ) -> Any:
        """As PyTorch's. With no window it is global; the stride defaults to the window."""
        sweep = stride, dilation, padding
        return self._pool(x, window, sweep, (True, ceil_mode, count_include_pad), out, dtype)

    def resize(
        self,
        x: Argument,
        size: int | Size | Sequence[int | Size] | None = None,
        scale: float | Sequence[float] | None = None,
        mode: str = "nearest",
        *,
        coordinates: str = "half_pixel",
        rounding: str = "half_up",
        single_precision: bool = False,
        out: object = None,
        dtype: DTypeLike | None = None,
    ) -> Any:
        """To `size`, or by `scale`. Given both, the scale still places the result's elements."""
        if size is None and scale is None:
            raise Error("resize needs a size or a scale")
        given, axes = self._image(x)
        sizes = _each_axis(0 if size is None else size, axes, "size")
        return self._apply(
            Kind.RESIZE,
            [given],
            *_words([size_word(each, "a size") for each in sizes], axes, "size"),
            choice(_TORCH_MODES.get(mode, mode), "mode", _MODES),
            choice(coordinates, "coordinates", _COORDINATES),
            choice(rounding, "rounding", _ROUNDINGS),
            single_precision,
            *map(real, _each_axis(scale, axes, "scale")),
            out=out,
            dtype=dtype,
        )
