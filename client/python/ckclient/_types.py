"""NumPy's dtypes and libckclient's types. ml_dtypes is imported only when it is needed."""

import functools
import importlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._error import Error

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
INT8, INT32 = np.dtype(np.int8), np.dtype(np.int32)

_LIBRARY_TYPES = {_native.type_name(code): code for code in range(1, 64)}
_TYPE_BY_NAME = {
    name: _LIBRARY_TYPES[library_name]
    for name, library_name in {
        "float64": "f64",
        "float32": "f32",
        "float16": "f16",
        "bfloat16": "bf16",
        "float8_e4m3fn": "e4m3",
        "float8_e5m2": "e5m2",
        "float8_e4m3fnuz": "e4m3fnuz",
        "float8_e5m2fnuz": "e5m2fnuz",
        "int64": "i64",
        "int32": "i32",
        "int16": "i16",
        "int8": "i8",
        "uint64": "u64",
        "uint32": "u32",
        "uint16": "u16",
        "uint8": "u8",
        "int4": "i4",
        "bool": "bool",
    }.items()
}
I4 = _TYPE_BY_NAME["int4"]
WIDE_FLOATS = {_TYPE_BY_NAME[name] for name in ("float32", "float16", "bfloat16")}


def dtype_of(dtype: DTypeLike) -> DType:
    """As np.dtype(), but ml_dtypes' names work before that is imported."""
    if (
        not isinstance(dtype, str)
        or dtype not in _TYPE_BY_NAME
        or dtype == "bool"
        or hasattr(np, dtype)
    ):
        return np.dtype(dtype)
    try:
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), dtype)
    except ImportError as cause:
        raise Error(f"{dtype} needs the package ml_dtypes", "CK_ERR_UNSUPPORTED") from cause
    return np.dtype(scalar)


class _Types(dict[DType, int]):
    def __missing__(self, dtype: DType) -> int:
        return self.setdefault(dtype, _TYPE_BY_NAME.get(dtype.name, 0) if dtype.isnative else 0)


class _DTypes(dict[int, DType]):
    def __missing__(self, code: int) -> DType:
        [name] = (name for name, each in _TYPE_BY_NAME.items() if each == code)
        return self.setdefault(code, dtype_of(name))


TYPES = _Types()  # 0 for a dtype that the library lacks
DTYPES = _DTypes()
_native.configure(Error, TYPES, DTYPES, np.ndarray)


def type_of(dtype: DType, name: str) -> int:
    if not TYPES[dtype]:
        raise Error(f"{name} is {dtype}; ckd's types are {', '.join(_TYPE_BY_NAME)}")
    return TYPES[dtype]


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "biu" or TYPES[dtype] == I4


def check_real(dtype: DType, name: str) -> None:
    if not (TYPES[dtype] or (dtype.kind in "biuf" and dtype.itemsize <= 8)):
        raise Error(f"{name} is {dtype}, which ckd cannot multiply")


@functools.lru_cache(maxsize=256)
def product_types(a: DType, b: DType) -> tuple[DType, DType]:
    """The types to multiply in: these if ckd can, else NumPy's common one, else a wider float."""
    check_real(a, "a")
    check_real(b, "b")
    a, b = (each if each.isnative else each.newbyteorder() for each in (a, b))
    if _native.can_multiply(TYPES[a], TYPES[b]):
        return a, b
    try:
        common = np.result_type(a, b)
    except TypeError:  # NumPy relates only some of ml_dtypes' types
        common = FLOAT32
    if is_integer(common):
        common = INT8 if common == INT8 else FLOAT64
    elif common.itemsize == 1:  # fp8 would round the other operand
        common = FLOAT32
    return common, common
