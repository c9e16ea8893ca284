"""Which operators PyTorch traces, and which nodes of the trace ckd takes."""

from __future__ import annotations

import contextlib
import functools
import operator
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._export.utils import _special_op_to_preserve_cia
from torch.export.exported_program import _override_composite_implicit_decomp
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols

from .._builder import Builder
from .._client import Client
from .._error import Error
from . import _elementwise, _shapes  # noqa: F401  (they add rules)
from ._layers import KEPT_WHOLE
from ._transformer import SPELT_OUT
from ._translation import (
    ANY_LENGTH,
    RULES,
    SYMBOLIC,
    Translation,
    aten,
    expression,
    require,
    symbols_of,
    traced,
)

# They compute nothing, and PyTorch's guards have already checked what they say.
_ASSERTIONS = (aten._assert_tensor_metadata.default, aten.sym_constrain_range_for_size.default)


@functools.cache
def decompositions() -> dict[Any, Any]:
    """Of the operators that have no rule."""
    more = [aten.linalg_vector_norm, aten.var_mean, aten.std, aten.native_batch_norm]
    table = {**core_aten_decompositions(), **get_decompositions(more), **SPELT_OUT}
    return {each: function for each, function in table.items() if each not in RULES}


def keeping_whole() -> contextlib.AbstractContextManager[None]:
    return _override_composite_implicit_decomp(  # type: ignore[no-any-return]
        dict.fromkeys(KEPT_WHOLE, _special_op_to_preserve_cia)
    )


def tidy(graph: torch.fx.Graph) -> None:
    for node in list(graph.nodes):
        if node.target in _ASSERTIONS:
            graph.erase_node(node)
    graph.eliminate_dead_code()


def is_number(node: Node) -> bool:
    return isinstance(traced(node), (*SYMBOLIC, int, float))


def name_of(node: Node) -> str:
    return str(getattr(node.target, "overloadpacket", None) or node.target.__name__)


def _check_result(made: Any, trial: Translation) -> None:
    """Some ops broadcast less freely than PyTorch's."""
    first = made[0] if isinstance(made, tuple | list) else made
    shape = trial.result.shape
    is_alike = (first.dtype, first.ndim) == (trial.dtype, len(shape)) and all(
        not isinstance(ours, int) or expression(theirs) == ours
        for ours, theirs in zip(first.shape, shape, strict=True)
    )
    require(is_alike, "ckd's result would have another type or shape")


def refusal(node: Node, client: Client) -> str | None:
    """Why ckd cannot compute a node, by trying it alone."""
    operands = [each for each in node.all_input_nodes if not is_number(each)]
    fakes = [traced(each) for each in (node, *node.all_input_nodes)]
    try:
        require(node.target in RULES, "")
        require(not has_free_unbacked_symbols(fakes), "a shape depends on values")
        sizes = {symbol: (str(symbol), ANY_LENGTH) for symbol in symbols_of(fakes)}
        trial = Translation(Builder(client, False), sizes)
        for each in operands:
            trial.add_input(each, each.name)
        trial.add(node)
        _check_result(trial.values[node], trial)
        for user in node.users:
            if user.target is operator.getitem:
                trial.add(user)
    except (Error, TypeError) as cause:  # a TypeError is a symbol where ckd needs a number
        return str(cause)
    return None
