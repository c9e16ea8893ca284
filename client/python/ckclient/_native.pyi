from collections.abc import Mapping
from typing import Any, Self, TypeAlias, final

from ._tensor import Operand, Tensor
from ._types import Array, DType

VERSION: str
SHARED: int
DEVICE: int

_Options: TypeAlias = tuple[
    Operand | None,  # a_scale
    Operand | None,  # b_scale
    tuple[int, int],  # a_block
    tuple[int, int],  # b_block
    Operand | None,  # gate
    Operand | None,  # gate_scale
    Operand | None,  # gate_bias
    tuple[tuple[str, Operand], ...],  # extras
    str | None,  # precision
    str | None,  # schedule
    str | None,  # reduction
    int,  # splits
]
_Gemm: TypeAlias = tuple[
    Operand,  # a
    Operand,  # b
    Operand | None,  # c
    float,  # alpha
    float,  # beta
    Operand | None,  # bias
    str | None,  # activation
    Operand | None,  # out
    int,  # the result's type, or 0
    _Options | None,
]

def configure(
    error: type[Exception],
    types: Mapping[DType, int],
    dtypes: Mapping[int, DType],
    ndarray: type[Array],
    /,
) -> None: ...
def type_name(type: int, /) -> str | None: ...
def can_multiply(a_type: int, b_type: int, /) -> bool: ...
def accepts_gemm(fields: _Gemm, /) -> bool: ...
def dlpack_disguise(capsule: object, /) -> str | None: ...

@final
class Buffer:
    def view(
        self, type: int, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], /
    ) -> bytes: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class Connection:
    def __new__(cls, socket: str | None, device: int, timeout_ms: int, /) -> Self: ...
    def close(self) -> None: ...
    def info(self) -> dict[str, Any]: ...
    def allocate(self, memory: int, bytes: int, /) -> Buffer: ...
    def constant(self, contiguous: Array, /) -> Buffer: ...
    def read(self, tensor: Tensor, array: Array, /) -> None: ...
    def write(self, tensor: Tensor, array: Array, /) -> None: ...
    def gemm(self, fields: _Gemm, /) -> Operand: ...
    def gemm_grouped(self, *groups: _Gemm) -> list[Operand]: ...
    def einsum(
        self,
        subscripts: str,
        a: Operand,
        b: Operand,
        out: Operand | None,
        type: int,
        precision: str | None,
        /,
    ) -> Operand: ...
