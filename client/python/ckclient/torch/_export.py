"""A whole module as one program, which needs no PyTorch to run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy
import torch
from torch._export.utils import _collect_all_valid_cia_ops, _get_decomp_for_cia
from torch.export.graph_signature import InputKind
from torch.utils import _pytree

from .._client import Client
from .._error import Error
from .._local import shared_client
from .._program import Program
from .._publishing import Readers
from ._layers import KEPT_WHOLE
from ._operators import decompositions, is_number, tidy
from ._partition import listed, refusals
from ._translation import ANY_LENGTH, Translation, expression, require, symbols_of, traced


def _name(path: Any) -> str:
    keys = (
        getattr(key, each) for key in path for each in ("key", "name", "idx") if hasattr(key, each)
    )
    name = "_".join(map(str, keys))
    return f"output_{name}" if name[:1].isdigit() else name or "output"


def _sizes(
    exported: torch.export.ExportedProgram, inputs: dict[str, Any], dynamic_shapes: Any
) -> dict[sympy.Symbol, tuple[str, int]]:
    """Named after their Dims, or else after the first axis that has each."""
    dims = dynamic_shapes if isinstance(dynamic_shapes, Mapping) else {}
    sizes: dict[sympy.Symbol, tuple[str, int]] = {}
    for name, fake in inputs.items():
        given = dims.get(name) or {}
        axes = given if isinstance(given, Mapping) else dict(enumerate(given))
        for axis, symbol in enumerate(map(expression, fake.shape)):
            if symbol.is_Symbol and symbol not in sizes:
                most = min(exported.range_constraints[symbol].upper, ANY_LENGTH)
                sizes[symbol] = getattr(axes.get(axis), "__name__", f"{name}_{axis}"), int(most)
    loose = set(symbols_of(list(inputs.values()))) - sizes.keys()
    require(not loose, "each Dim must be the whole length of some input's axis")
    return sizes


def build(
    module: torch.nn.Module,
    args: tuple[Any, ...] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    client: Client | None = None,
    reproducible: bool = False,
) -> Program:
    """A program of the module's present weights. The first four are as for torch.export.export().

    Its inputs are named as forward()'s. Its outputs are named by the keys of a dict that forward()
    returns, and are otherwise "output", or "output_0" and so on.
    """
    ck = client or shared_client()
    table = decompositions()
    with torch.no_grad():
        exported = torch.export.export(
            module, args, dict(kwargs or {}), dynamic_shapes=dynamic_shapes
        )
        exported = exported.run_decompositions(_with_composites(table))
    graph, signature = exported.graph, exported.graph_signature
    tidy(graph)
    if changed := [each.target for each in signature.output_specs if each.target]:
        raise Error(f"the module changes {', '.join(changed)}, which a program cannot do")
    if refused := listed(refusals(graph, ck)):
        raise Error(f"ckd cannot run {', '.join(sorted(refused))}", "CK_ERR_UNSUPPORTED")

    stored = exported.state_dict | exported.constants
    inputs: dict[torch.fx.Node, str] = {}
    weights: dict[torch.fx.Node, torch.Tensor] = {}
    for node, spec in zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True):
        if spec.kind != InputKind.USER_INPUT:
            weights |= {node: stored[spec.target]} if node.users else {}
        elif isinstance(traced(node), torch.Tensor):
            inputs[node] = node.name
    fakes = {name: traced(node) for node, name in inputs.items()}
    t = Translation(ck.builder(reproducible=reproducible), _sizes(exported, fakes, dynamic_shapes))
    for node, name in inputs.items():
        t.add_input(node, name)
    t.add_weights(weights, weights.values())
    for node in graph.nodes:
        if node.op == "call_function" and not is_number(node):
            t.add(node)
    results = _pytree.tree_unflatten(graph.output_node().args[0], exported.call_spec.out_spec)
    for path, node in _pytree.tree_leaves_with_path(results):
        if node in t.values:
            t.b.output(_name(path), t.values[node])
    return t.b.build()


def _with_composites(table: dict[Any, Any]) -> dict[Any, Any]:
    """Unlike torch.compile, export keeps every composite operator that its table lacks."""
    composites = {each: _get_decomp_for_cia(each) for each in _collect_all_valid_cia_ops()}
    return {op: rule for op, rule in (composites | table).items() if op not in KEPT_WHOLE}


def publish(
    module: torch.nn.Module,
    name: str,
    args: tuple[Any, ...] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    readers: Readers | None = None,
    group: int | str | None = None,
    **options: Any,
) -> str:
    """build(), which takes the options, and then Program.publish(). Gives name@hash."""
    return build(module, args, kwargs, **options).publish(name, readers=readers, group=group)
