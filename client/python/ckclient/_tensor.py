"""Arrays that stay in the daemon, and the conversion of other objects to NumPy arrays."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._error import Error
from ._types import I4, TYPES, Array, DType, dtype_of, type_of

_DLPACK_HOST_DEVICES = (1, 3, 11)  # plain memory, and memory that CUDA or ROCm has pinned


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


Input: TypeAlias = ArrayLike | SupportsDLPack


class _Disguised:
    """Passes off the DLPack types that NumPy would refuse as integers."""

    def __init__(self, value: Any) -> None:
        self._value = value
        self.hidden_type: str | None = None

    def __dlpack__(self, **options: object) -> object:
        capsule = self._value.__dlpack__(**options)
        self.hidden_type = _native.dlpack_disguise(capsule)
        return capsule


def _from_dlpack(value: Any, name: str) -> Array:
    if value.__dlpack_device__()[0] not in _DLPACK_HOST_DEVICES:
        raise Error(f"{name} is not in host memory, and ckd cannot reach another's GPU memory")
    if hasattr(value, "is_neg") and value.is_neg():  # PyTorch would export it with the wrong sign
        raise Error(f"{name} is a lazily negated view: call resolve_neg() on it")
    disguised: Any = _Disguised(value)
    array = np.from_dlpack(disguised)
    return array.view(dtype_of(disguised.hidden_type)) if disguised.hidden_type else array


def as_array(value: object, name: str) -> Array:
    """Without a copy, if `value` has memory of its own."""
    try:
        if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            return _from_dlpack(value, name)
        return np.asarray(value)
    except Error:
        raise
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise Error(f"{name} cannot be read as an array: {cause}") from cause


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def spelt_out(key: Any, shape: tuple[Any, ...]) -> list[Any]:
    """An index, with an item for each axis in the place of its ellipsis."""
    items = list(key) if isinstance(key, tuple) else [key]
    ellipses = [at for at, item in enumerate(items) if item is Ellipsis]
    unnamed = len(shape) + len(ellipses) - sum(item is not None for item in items)
    if unnamed < 0 or len(ellipses) > 1:
        raise IndexError(f"too many indices for a tensor of shape {shape}")
    at = ellipses[0] if ellipses else len(items)
    items[at : at + 1] = [slice(None)] * unnamed
    return items


class Remote:
    """A Tensor or a program's Value: an operand that is not in this process, so stays as it is."""

    dtype: DType
    shape: tuple[Any, ...]
    ndim: int


class Tensor(Remote):
    """A constant or an array in device memory, from Client.constant(), .zeros() or .array().

    It goes wherever an array does. Transposing and slicing give views, and `tensor[key] = values`
    writes to device memory. The memory is freed with the last view, or when the client is closed.
    """

    __module__ = "ckclient"
    shape: tuple[int, ...]

    def __init__(
        self,
        connection: _native.Connection,
        buffer: _native.Buffer,
        dtype: DType,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None = None,
        offset: int = 0,
    ) -> None:
        self.dtype, self.shape, self.ndim = dtype, shape, len(shape)
        self._connection, self._buffer, self._offset = connection, buffer, offset
        self._strides = dense_strides(shape) if strides is None else strides
        self._view = buffer.view(TYPES[dtype], offset * dtype.itemsize, shape, self._strides)

    def __repr__(self) -> str:
        return f"ckclient.Tensor(shape={self.shape}, dtype={self.dtype})"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))

    def numpy(self) -> Array:
        """A copy in private memory."""
        array = np.empty(self.shape, self.dtype)
        self._connection.read(self, array)
        return array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a Tensor is in the daemon, so it cannot be read without a copy")
        return np.asarray(self.numpy(), dtype)

    def __setitem__(self, key: Any, values: Input) -> None:
        target = self[key]
        source = as_array(values, "the value").astype(self.dtype, copy=False)
        self._connection.write(target, np.broadcast_to(source, target.shape))

    def _with_axes(self, axes: list[tuple[int, int]], offset: int) -> Tensor:
        shape, strides = tuple(each[0] for each in axes), tuple(each[1] for each in axes)
        offset = offset if all(shape) else 0  # an empty slice may start past the end
        return Tensor(self._connection, self._buffer, self.dtype, shape, strides, offset)

    def transpose(self, *axes: int) -> Tensor:
        """With its axes in this order, or reversed."""
        order = [each + self.ndim * (each < 0) for each in axes] or range(self.ndim)[::-1]
        if sorted(order) != list(range(self.ndim)):
            raise Error(f"{axes} is no order for the axes of a tensor of shape {self.shape}")
        return self._with_axes([(self.shape[i], self._strides[i]) for i in order], self._offset)

    @functools.cached_property
    def T(self) -> Tensor:
        """With its axes reversed."""
        return self.transpose()

    @functools.cached_property
    def mT(self) -> Tensor:
        """With its last two axes exchanged."""
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def __getitem__(self, key: Any) -> Tensor:
        """Takes integers, slices with a positive step, None and an ellipsis."""
        old_axes = zip(self.shape, self._strides, strict=True)
        axes, offset = [], self._offset
        for item in spelt_out(key, self.shape):
            if item is None:
                axes.append((1, 0))
                continue
            length, stride = next(old_axes)
            if isinstance(item, slice):
                chosen = range(length)[item]
                if chosen.step < 0:
                    raise IndexError("a slice of a Tensor must have a positive step")
                axes.append((len(chosen), stride * chosen.step))
                offset += stride * chosen.start
            elif isinstance(item, bool) or not hasattr(item, "__index__"):
                raise IndexError(f"a Tensor's index cannot be a {type(item).__name__}")
            elif -length <= operator.index(item) < length:
                offset += stride * (operator.index(item) % length)
            else:
                raise IndexError(f"index {item} is outside an axis of length {length}")
        return self._with_axes(axes, offset)


Operand: TypeAlias = Array | Tensor
_Store: TypeAlias = Callable[[Array], _native.Buffer]


def packed_nibbles(array: Array) -> tuple[Array, tuple[int, ...]]:
    """The bytes of int4 weights, two to a byte along k, and the weights' strides in them."""
    if array.ndim < 2:
        raise Error(f"int4 weights need at least two axes, and these have {array.ndim}")
    *batch, k, n = array.shape
    nibbles = np.zeros((*batch, n, k + k % 2), np.uint8)
    nibbles[..., :k] = array.view(np.uint8).swapaxes(-1, -2) & 15
    *outer, column, _ = dense_strides(nibbles.shape)
    return nibbles[..., ::2] | nibbles[..., 1::2] << 4, (*outer, 1, column)


class _Int4Tensor(Tensor):
    """Packed two to a byte along its last axis but one, which is k when it is a GEMM's b.

    Few views could keep that layout, so each is a constant of its own.
    """

    def __init__(self, connection: _native.Connection, array: Array, store: _Store) -> None:
        packed, strides = packed_nibbles(array)
        super().__init__(connection, store(packed), array.dtype, array.shape, strides)
        self._bytes = Tensor(connection, self._buffer, packed.dtype, packed.shape)

    def numpy(self) -> Array:
        packed = self._bytes.numpy()
        nibbles: Array = np.repeat(packed, 2, axis=-1)
        nibbles[..., 1::2] >>= 4
        nibbles &= 15
        return nibbles[..., : self.shape[-2]].swapaxes(-1, -2).view(self.dtype)

    def transpose(self, *axes: int) -> Tensor:
        return make_constant(self._connection, self.numpy().transpose(*axes))

    def __getitem__(self, key: Any) -> Tensor:
        return make_constant(self._connection, np.asarray(self.numpy()[key]))


def native(array: Array) -> Array:
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def make_constant(connection: _native.Connection, array: Array) -> Tensor:
    array = native(array)
    if type_of(array.dtype, "the constant") == I4:
        return _Int4Tensor(connection, array, connection.constant)
    if (
        array.ndim > 1
        and not array.flags.c_contiguous
        and array.swapaxes(-1, -2).flags.c_contiguous
    ):
        return make_constant(connection, array.swapaxes(-1, -2)).mT
    buffer = connection.constant(np.asarray(array, order="C"))
    return Tensor(connection, buffer, array.dtype, array.shape)


def pack_int4(connection: _native.Connection, array: Array) -> Tensor:
    """For one call, in shared memory."""

    def share(packed: Array) -> _native.Buffer:
        buffer = connection.allocate(_native.SHARED, packed.nbytes)
        np.ndarray(packed.shape, packed.dtype, memoryview(buffer))[...] = packed
        return buffer

    return _Int4Tensor(connection, array, share)
