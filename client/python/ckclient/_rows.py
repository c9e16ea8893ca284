"""Elementwise expressions, softmax, the norms, gather and pad."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

from ._error import Error
from ._expression import Expression, Term, nodes_of
from ._gemm import Activation
from ._ops import ACTIVATIONS, MAX_RANK, Argument, Kind, Ops, choice, padded, real, size
from ._size import Size

_LAYER, _RMS, _GROUP, _BATCH = range(4)  # ck_norm_kind
_PAD_MODES = ("constant", "reflect", "edge", "wrap")


class NormOptions(TypedDict, total=False):
    """A norm gives activation(normalised(x + residual) * scale + bias)."""

    residual: Argument | None
    epsilon: float  # by default 1e-5
    activation: Activation | None
    keep_sum: bool  # x + residual is a second result
    dtype: DTypeLike | None
    out: object


def _one_axis(axis: int | None) -> int:
    if axis is None:
        raise Error("axis is None, but a softmax takes one axis")
    return axis


class RowOps(Ops):
    def map(
        self,
        function: Callable[..., Term],
        *operands: Argument,
        shape: Sequence[int | Size] = (),
        dtype: DTypeLike | None = None,
        out: object = None,
    ) -> Any:
        """`function` of each element, in one pass. The operands and `shape` broadcast together.

        It is called once, with an expression for each operand: see `ckclient.fn`.
        """
        nodes = nodes_of(function(*(Expression("operand", number=i) for i in range(len(operands)))))
        lengths = padded([size(each, "a length") for each in shape], MAX_RANK, "shape")
        return self._apply(
            Kind.MAP, operands, len(shape), *lengths, len(nodes), *nodes, out=out, dtype=dtype
        )

    def cast(self, x: Argument, dtype: DTypeLike, *, out: object = None) -> Any:
        """As x.astype(dtype), except that floats saturate when they become integers or fp8."""
        return self.map(lambda element: element, x, dtype=dtype, out=out)

    def softmax(
        self, x: Argument, axis: int = -1, *, dtype: DTypeLike | None = None, out: object = None
    ) -> Any:
        return self._apply(Kind.SOFTMAX, [x], _one_axis(axis), out=out, dtype=dtype)

    def log_softmax(
        self, x: Argument, axis: int = -1, *, dtype: DTypeLike | None = None, out: object = None
    ) -> Any:
        return self._apply(Kind.SOFTMAX, [x], _one_axis(axis), True, out=out, dtype=dtype)

    def layer_norm(
        self,
        x: Argument,
        scale: Argument | None = None,
        bias: Argument | None = None,
        *,
        axis: int = -1,
        **options: Unpack[NormOptions],
    ) -> Any:
        """Over every axis from `axis` on."""
        return self._norm(_LAYER, axis, 1, [x, scale, bias], **options)

    def rms_norm(
        self,
        x: Argument,
        scale: Argument | None = None,
        bias: Argument | None = None,
        *,
        axis: int = -1,
        **options: Unpack[NormOptions],
    ) -> Any:
        """Over every axis from `axis` on."""
        return self._norm(_RMS, axis, 1, [x, scale, bias], **options)

    def group_norm(
        self,
        x: Argument,
        groups: int,
        scale: Argument | None = None,
        bias: Argument | None = None,
        **options: Unpack[NormOptions],
    ) -> Any:
        """x is [n, channels, ...], and scale and bias are [channels]."""
        return self._norm(_GROUP, 0, groups, [x, scale, bias], **options)

    def batch_norm(
        self,
        x: Argument,
        mean: Argument,
        variance: Argument,
        scale: Argument | None = None,
        bias: Argument | None = None,
        **options: Unpack[NormOptions],
    ) -> Any:
        """x is [n, channels, ...], and the others are [channels]."""
        return self._norm(_BATCH, 0, 1, [x, scale, bias, mean, variance], **options)

    def _norm(
        self,
        kind: int,
        axis: int,
        groups: int,
        operands: list[Argument | None],
        *,
        residual: Argument | None = None,
        epsilon: float = 1e-5,
        activation: Activation | None = None,
        keep_sum: bool = False,
        dtype: DTypeLike | None = None,
        out: object = None,
    ) -> Any:
        words = (
            kind,
            axis,
            groups,
            real(epsilon),
            choice(activation, "activation", ACTIVATIONS),
            keep_sum,
        )
        return self._apply(
            Kind.NORM, [*operands[:3], residual, *operands[3:]], *words, out=out, dtype=dtype
        )

    def take(
        self, x: Argument, indices: Argument, axis: int | None = 0, *, out: object = None
    ) -> Any:
        """As np.take() along an axis. An index outside it raises an Error."""
        x, axis = self._along(x, axis)
        return self._apply(Kind.GATHER, [x, self._indices(indices)], axis, out=out)

    def take_along_axis(
        self, x: Argument, indices: Argument, axis: int = -1, *, out: object = None
    ) -> Any:
        """As torch.gather(): the result has the shape of `indices`."""
        return self._apply(Kind.GATHER, [x, self._indices(indices)], axis, True, out=out)

    def _indices(self, indices: Argument) -> object:
        is_empty_list = isinstance(indices, list) and not indices
        return np.empty(0, np.int64) if is_empty_list else self._operand(indices, "indices")

    def pad(
        self,
        x: Argument,
        widths: int | Sequence[int] | Sequence[Sequence[int]],
        mode: str = "constant",
        value: float = 0,
        *,
        out: object = None,
    ) -> Any:
        """As np.pad(), with (before, after) for each axis. A negative width crops."""
        given = self._operand(x, "x")
        try:
            before, after = np.broadcast_to(widths, (given.ndim, 2)).T.tolist()
        except ValueError:
            raise Error(f"widths is {widths!r}, but x has the shape {given.shape}") from None
        words = *padded(before, MAX_RANK, "widths"), *padded(after, MAX_RANK, "widths")
        return self._apply(
            Kind.PAD, [given], *words, choice(mode, "mode", _PAD_MODES), real(value), out=out
        )
