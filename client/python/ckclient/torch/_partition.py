"""Splits an ATen graph into stages for the daemon, and what must stay in PyTorch between them."""

from __future__ import annotations

import collections
import operator
from collections.abc import Collection
from typing import Any

import sympy
import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg

from .._client import Client
from ._operators import is_number, name_of, refusal
from ._settings import Settings
from ._shapes import is_view
from ._stage import Stage
from ._translation import expression, symbols_of, traced

_MAX_TENSORS = 128  # of one run
_MEASURES = (torch.ops.aten.sym_size.int, torch.ops.aten.sym_numel.default)


def _base(node: Node) -> Node:
    return _base(node.args[0]) if is_view(node) else node


def _operands(node: Node) -> list[Node]:
    return [each for each in node.all_input_nodes if not is_number(each)]


def refusals(graph: Graph, client: Client) -> dict[Node, str]:
    """The nodes that ckd cannot compute, and why."""
    found: dict[Node, str] = {}
    for node in graph.nodes:
        if node.op != "call_function" or node.target is operator.getitem:
            continue
        if is_number(node) and (node.target in _MEASURES or not _operands(node)):
            continue
        if (why := refusal(node, client)) is not None:
            found[node] = why
    return found


def listed(refused: dict[Node, str]) -> set[str]:
    return {f"{name_of(node)} ({why})" if why else name_of(node) for node, why in refused.items()}


class Partition:
    """Each computed node has a level. PyTorch runs its nodes of a level, and then ckd runs its own.

    A view has no side: whichever needs it makes it, so aliases and strides stay as traced.
    """

    def __init__(self, module: GraphModule, weights: Collection[Node], settings: Settings) -> None:
        self._module, self._weights, self._settings = module, weights, settings
        self.refused = refusals(module.graph, settings.connection())
        while not self._arrange():
            pass

    def _arrange(self) -> bool:
        """False if it had to refuse more nodes."""
        self._assign_levels()
        self._plans = [self._plan(level) for level in range(self._depth)]
        for nodes, _, inputs, outputs in self._plans:
            symbols = set(symbols_of(list(map(traced, nodes))))
            if len(inputs) + len(outputs) + 2 * len(symbols) > _MAX_TENSORS:
                members = [each for each in nodes if each.target is not operator.getitem]
                why = f"its part of the graph has over {_MAX_TENSORS} inputs and outputs"
                self.refused |= dict.fromkeys(members, why)
                return False
        return True

    def _assign_levels(self) -> None:
        self._level: dict[Node, int] = {}
        self._ours: set[Node] = set()  # computed by ckd
        self._views: set[Node] = set()
        self._theirs: list[Node] = []
        latest = 0  # PyTorch's nodes keep their order, as random numbers need
        for node in self._module.graph.nodes:
            inputs = node.all_input_nodes
            source = node.args[0] if node.target is operator.getitem else node
            if node.op != "call_function":
                self._level[node] = 0
            elif source in self.refused:
                after = (self._level[each] + self._comes_from_ckd(each) for each in inputs)
                latest = self._level[node] = max([latest, *after])
                self._theirs.append(node)
            elif is_number(node):
                after = (self._level[each] + self._comes_from_ckd(each) for each in inputs)
                self._level[node] = max(after, default=0)
            else:
                self._level[node] = max((self._level[each] for each in _operands(node)), default=0)
                (self._views if is_view(node) else self._ours).add(node)
        self._depth = 1 + max(self._level.values())
        self._fetched = self._find_fetched()

    def _comes_from_ckd(self, node: Node) -> bool:
        return self._comes_from_ckd(node.args[0]) if node in self._views else node in self._ours

    def _find_fetched(self) -> set[Node]:
        """What PyTorch needs of the daemon's values."""
        results = self._module.graph.output_node().all_input_nodes
        fetched: set[Node] = set()
        seen: set[Node] = set()

        def need(node: Node) -> None:
            if node in self._ours:
                fetched.add(node)
            elif node not in seen:
                seen.add(node)
                for each in node.all_input_nodes:
                    need(each)

        for node in self._theirs:
            need(node)
        sharers = collections.Counter(map(_base, results))
        for node in results:
            base = _base(node)
            is_alone = sharers[base] == 1 and base not in fetched
            if is_alone and self._comes_from_ckd(node):  # a slice of it is less to copy
                fetched.add(node)
            else:
                need(node)
        return fetched

    def _plan(self, level: int) -> tuple[list[Node], list[Node], list[Node], list[Node]]:
        """A stage's nodes, weights, inputs and outputs."""
        order = list(self._module.graph.nodes)
        members = {each for each in self._ours | self._fetched if self._level[each] == level}
        for node in reversed(order):
            if node in members:
                members.update(each for each in _operands(node) if each in self._views)
        nodes = [each for each in order if each in members]
        given = dict.fromkeys(x for each in nodes for x in _operands(each) if x not in members)
        later = (each for each in self._ours if self._level[each] > level)
        wanted = self._fetched | {self._source(x) for each in later for x in _operands(each)}
        outputs = [each for each in nodes if each in wanted and self._level[each] == level]
        weights = [each for each in given if each in self._weights]
        return nodes, weights, [each for each in given if each not in self._weights], outputs

    def _source(self, node: Node) -> Node:
        return self._source(node.args[0]) if node in self._views else node

    def module(self) -> GraphModule:
        """With the same arguments and results."""
        graph, root = Graph(), self._module
        made: dict[Node, Node] = {}

        def copy(node: Node) -> Node:
            if node not in made:
                made[node] = graph.node_copy(node, copy)
            return made[node]

        numbers: dict[sympy.Expr, Node] = {}
        for node in root.graph.find_nodes(op="placeholder"):
            copy(node)
            if isinstance(traced(node), torch.SymInt):
                numbers[expression(traced(node))] = made[node]
        for level, (nodes, weights, inputs, outputs) in enumerate(self._plans):
            for node in self._theirs:
                if self._level[node] == level:
                    copy(node)
            if outputs:
                stage = Stage(self._settings, nodes, weights, inputs, outputs)
                sizes = [numbers[each] for each in stage.loose_symbols]
                given: Any = *map_arg((weights, inputs), copy), sizes
                results = graph.call_function(stage.run, given)
                for position, node in enumerate(outputs):
                    made[node] = graph.call_function(operator.getitem, (results, position))
        copy(root.graph.output_node())
        return GraphModule(root, graph)
