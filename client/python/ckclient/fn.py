"""The functions that a map's expression may use, beside Python's operators.

>>> ck.map(lambda a, b: fn.silu(a) * b, x, y)
"""

from __future__ import annotations

from collections.abc import Callable

from ._error import Error
from ._expression import Expression, Term
from ._ops import MAX_RANK


def _unary(function: str) -> Callable[[Term], Expression]:
    return lambda a: Expression(function, a)


def _binary(function: str) -> Callable[[Term, Term], Expression]:
    return lambda a, b: Expression(function, a, b)


sign = _unary("sign")
reciprocal = _unary("reciprocal")
sqrt = _unary("sqrt")
rsqrt = _unary("rsqrt")
exp = _unary("exp")
log = _unary("log")
sin = _unary("sin")
cos = _unary("cos")
erf = _unary("erf")
floor = _unary("floor")
ceil = _unary("ceil")
relu = _unary("relu")
gelu = _unary("gelu")
gelu_tanh = _unary("gelu_tanh")
silu = _unary("silu")
sigmoid = _unary("sigmoid")
tanh = _unary("tanh")
softplus = _unary("softplus")
is_nan = _unary("is_nan")
is_infinite = _unary("is_infinite")
rint = _unary("round")
minimum = _binary("min")
maximum = _binary("max")
divide = _binary("divide")  # unlike /, it divides integers as C does
fmod = _binary("remainder")  # unlike %, it has the sign of its first argument


def where(condition: Term, chosen: Term, otherwise: Term) -> Expression:
    return Expression("where", condition, chosen, otherwise)


def clip(a: Term, low: Term, high: Term) -> Expression:
    return minimum(maximum(a, low), high)


def index(axis: int = -1) -> Expression:
    """The element's index along an axis of the result, which counts from the end."""
    if not -MAX_RANK <= axis < 0:
        raise Error(f"axis is {axis}; it must count from the end, from -1 to -{MAX_RANK}")
    return Expression("index", number=-1 - axis)
