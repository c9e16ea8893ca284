"""PyTorch's CPU tensors as NumPy's arrays, and back, with no copy."""

from __future__ import annotations

import ctypes
import functools

import numpy as np
import torch
from torch.utils.dlpack import to_dlpack

from .._error import Error
from .._types import Array, DType, dtype_of, type_of

# NumPy exchanges these only as integers.
_CARRIERS = {
    torch.bfloat16: torch.int16,
    torch.float8_e4m3fn: torch.int8,
    torch.float8_e4m3fnuz: torch.int8,
    torch.float8_e5m2: torch.int8,
    torch.float8_e5m2fnuz: torch.int8,
}


@functools.cache
def element_type(dtype: torch.dtype) -> DType:
    try:
        element = dtype_of(str(dtype).removeprefix("torch."))
    except TypeError:
        raise Error(f"ckd has no {dtype}", "CK_ERR_UNSUPPORTED") from None
    type_of(element, "a tensor")
    return element


class _Exported:
    """Tensor.__dlpack__() is slow, and after Tensor.numpy() a tensor can never be resized."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor = tensor

    def __dlpack__(self, **_: object) -> object:
        return to_dlpack(self._tensor.resolve_neg())


def to_array(tensor: torch.Tensor) -> Array:
    if carrier := _CARRIERS.get(tensor.dtype):
        return to_array(tensor.detach().view(carrier)).view(element_type(tensor.dtype))
    return np.from_dlpack(_Exported(tensor))  # type: ignore[arg-type]


def to_tensor(array: Array, dtype: torch.dtype) -> torch.Tensor:
    if carrier := _CARRIERS.get(dtype):
        return torch.from_numpy(array.view(element_type(carrier))).view(dtype)
    return torch.from_numpy(array)


def peek_bytes(tensor: torch.Tensor) -> ctypes.Array[ctypes.c_char]:
    """All of its storage, only for reading, and only while it lives. Exports count as writes."""
    size: int = tensor.untyped_storage().nbytes()
    return (ctypes.c_char * size).from_address(torch._C._data_address(tensor))


def peek(tensor: torch.Tensor) -> Array:
    """As peek_bytes(), but its elements."""
    element = element_type(tensor.dtype)
    if not tensor.numel():
        return np.empty(tensor.shape, element)
    offset, *strides = (n * element.itemsize for n in (tensor.storage_offset(), *tensor.stride()))
    return np.ndarray(tensor.shape, element, memoryview(peek_bytes(tensor)), offset, strides)
