"""Turns what users pass into arrays and Tensors of the types that libckclient takes."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._error import Error
from ._tensor import Operand, Remote, Tensor, as_array
from ._types import I4, INT8, TYPES, WIDE_FLOATS, DType, dtype_of, product_types, type_of

UNTYPED = (list, tuple, int, float, bool)


def operand(value: object, name: str) -> Operand:
    if type(value) is np.ndarray or isinstance(value, Remote):
        return value  # type: ignore[return-value]  # a Value does all that is asked of a Tensor
    return as_array(value, name)


def typed(value: object, dtype: DType, name: str) -> Operand:
    """Python's numbers as `dtype`. A float type may round them; an integer type must hold them."""
    given = as_array(value, name)
    if given.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            made = given.astype(dtype)
        if dtype.kind not in "biu" or np.array_equal(made, given):
            return made
    raise Error(f"{name} has a value that {dtype} cannot hold")


def converted(value: Operand, dtype: DType, name: str, reason: str) -> Operand:
    if not isinstance(value, Remote):
        return value.astype(dtype, copy=False)
    if value.dtype != dtype:
        raise Error(
            f"{name} is {value.dtype} and would need to be {dtype} for {reason}; a Tensor is never "
            "converted, so give the operands one type"
        )
    return value


def factors(a_value: object, b_value: object, b_name: str = "b") -> tuple[Operand, Operand]:
    """The two sides of a product, in types that go together."""
    a, b = operand(a_value, "a"), operand(b_value, b_name)
    a_type, b_type = product_types(a.dtype, b.dtype)
    if a_type == a.dtype and b_type == b.dtype:
        return a, b
    # Python's numbers have no type of their own, so they take a Tensor's.
    for value, other in (a_value, b), (b_value, a):
        untyped = type(value) in UNTYPED
        if untyped and isinstance(other, Remote) and TYPES[other.dtype] in WIDE_FLOATS:
            a_type = b_type = other.dtype
    reason = f"a product of {a.dtype} and {b.dtype}"
    return converted(a, a_type, "a", reason), converted(b, b_type, b_name, reason)


def einsum_factors(a_value: object, b_value: object) -> tuple[Operand, Operand]:
    a, b = factors(a_value, b_value)
    return a, b.astype(INT8) if TYPES[b.dtype] == I4 and not isinstance(b, Remote) else b


def destination(out: Any, dtype: DTypeLike | None) -> tuple[Operand | None, int]:
    """Where a result goes, if anywhere, and its type, or 0 for the default."""
    wanted = None if dtype is None else dtype_of(dtype)
    if out is None:
        return None, 0 if wanted is None else type_of(wanted, "dtype")
    target = operand(out, "out")
    if target is not out and not isinstance(target, Tensor) and target.base is None:
        raise Error(f"out is a {type(out).__name__}, which cannot be written in place")
    if wanted is not None and wanted != target.dtype:
        raise Error(f"dtype is {wanted}, but out is {target.dtype}")
    return target, type_of(target.dtype, "out")
