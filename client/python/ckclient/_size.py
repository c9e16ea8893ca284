from __future__ import annotations

import operator

from . import _native
from ._error import Error

_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _MIN, _MAX = range(1, 7)  # ck_size_function


class Size:
    """A length that varies from run to run. It has +, -, * and //, with numbers and other sizes."""

    __module__ = "ckclient"

    def __init__(self, draft: _native.Builder, code: int, name: str | None = None) -> None:
        self._draft, self._code, self._name = draft, code, name

    def __repr__(self) -> str:
        return self._name or f"size#{-self._code}"

    def __eq__(self, other: object) -> bool:
        """Whether they are known to be equal in every run."""
        return isinstance(other, Size) and (self._draft, self._code) == (other._draft, other._code)

    def __hash__(self) -> int:
        return self._code

    def _with(self, function: int, a: int | Size, b: int | Size) -> int | Size:
        code = self._draft.size_of(function, code_of(a, self._draft), code_of(b, self._draft))
        return code if code >= 0 else Size(self._draft, code)

    def __add__(self, other: int | Size) -> int | Size:
        if not isinstance(other, Size) and other < 0:
            return self - -other
        return self._with(_ADD, self, other)

    def __sub__(self, other: int | Size) -> int | Size:
        return self._with(_SUBTRACT, self, other)

    def __rsub__(self, other: int) -> int | Size:
        return self._with(_SUBTRACT, other, self)

    def __mul__(self, other: int | Size) -> int | Size:
        return self._with(_MULTIPLY, self, other)

    def __floordiv__(self, other: int | Size) -> int | Size:
        return self._with(_DIVIDE, self, other)

    def __rfloordiv__(self, other: int) -> int | Size:
        return self._with(_DIVIDE, other, self)

    __radd__, __rmul__ = __add__, __mul__

    def at_most(self, other: int | Size) -> int | Size:
        return self._with(_MIN, self, other)

    def at_least(self, other: int | Size) -> int | Size:
        return self._with(_MAX, self, other)


def code_of(length: int | Size, draft: _native.Builder) -> int:
    """As the library takes it."""
    if isinstance(length, Size):
        if length._draft is not draft:
            raise Error(f"the size {length} belongs to another builder")
        return length._code
    if not 0 <= operator.index(length) < 2**63:
        raise Error(f"a size cannot be {length}")
    return operator.index(length)
