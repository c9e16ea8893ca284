"""A part of a graph that runs in the daemon as one program."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy
import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .._client import Client
from .._program import Program
from . import _weights
from ._settings import Settings
from ._tensors import to_array, to_tensor
from ._translation import ANY_LENGTH, Translation, example, expression, symbols_of, traced


def _memory_order(fake: torch.Tensor) -> list[int] | None:
    """Its axes, outermost first, unless that is their own order or it has gaps."""
    order = sorted(range(fake.ndim), key=lambda axis: -example(fake.stride(axis)))
    long = [axis for axis in order if not statically_known_true(fake.shape[axis] == 1)]
    is_dense = all(example(each) for each in fake.stride())
    return order if long != sorted(long) and is_dense else None


class _Loaded(NamedTuple):
    client: Client
    program: Program
    snapshot: _weights.Snapshot
    watchers: list[weakref.ref[torch.UntypedStorage]]  # they drop it when a weight is freed


class Stage:
    """Takes the weights, the inputs, and the values of `loose_symbols`; gives the outputs.

    PyTorch reuses a graph for modules that are alike, so it has a program for each set of weights.
    """

    def __init__(
        self,
        settings: Settings,
        nodes: Sequence[Node],
        weights: Sequence[Node],
        inputs: Sequence[Node],
        outputs: Sequence[Node],
    ) -> None:
        self._settings, self._nodes = settings, nodes
        self._weights, self._inputs, self._outputs = weights, inputs, outputs
        used = [each for node in nodes for each in (node, *node.all_input_nodes)]
        self._symbols = list(dict.fromkeys(symbols_of([traced(each) for each in (*inputs, *used)])))
        shown = {expression(length) for each in inputs for length in traced(each).shape}
        self.loose_symbols: list[sympy.Symbol] = [s for s in self._symbols if s not in shown]
        self._orders = [_memory_order(traced(each)) for each in outputs]
        self._results = [
            (traced(each).dtype, order and np.argsort(order).tolist())
            for each, order in zip(outputs, self._orders, strict=True)
        ]
        self._names = [f"input_{i}" for i in range(len(inputs) + 2 * len(self.loose_symbols))]
        self._loaded: dict[_weights.Places, _Loaded] = {}
        self._lock = threading.Lock()

    def _build(self, client: Client, weights: Sequence[torch.Tensor]) -> Program:
        """Nothing here may differ between processes, or their runs would not share batches."""
        sizes = {each: (f"size_{i}", ANY_LENGTH) for i, each in enumerate(self._symbols)}
        t = Translation(client.builder(reproducible=self._settings.reproducible), sizes)
        names = iter(self._names)
        for node in self._inputs:
            t.add_input(node, next(names))
        for symbol in self.loose_symbols:
            t.b.input(next(names), "uint8", [t.size_of(symbol), 0])
            t.integers[symbol] = t.b.input(next(names), "int64", [])
        t.add_weights(self._weights, weights)
        for node in self._nodes:
            t.add(node)
        for i, (node, order) in enumerate(zip(self._outputs, self._orders, strict=True)):
            value = t.values[node]
            t.b.output(f"output_{i}", t.b.permute(value, order) if order else value)
        return t.b.build()

    def _program(self, weights: Sequence[torch.Tensor]) -> Program:
        client = self._settings.connection()
        loaded = self._loaded.get(_weights.places(weights))
        if loaded and loaded.client is client and loaded.snapshot.surely_holds(weights):
            return loaded.program
        with self._lock:
            snapshot = _weights.Snapshot(weights)
            alike = [
                each.program
                for each in list(self._loaded.values())
                if each.client is client and each.snapshot.contents == snapshot.contents
            ]
            program = alike[0] if alike else self._build(client, weights)
            places = _weights.places(weights)
            watchers = [
                weakref.ref(each.untyped_storage(), lambda _: self._loaded.pop(places, None))
                for each in weights
            ]
            self._loaded[places] = _Loaded(client, program, snapshot, watchers)
            return program

    def run(self, weights: Sequence[torch.Tensor], inputs: Sequence[Any], numbers: Any) -> Any:
        arrays = list(map(to_array, inputs))
        for number in numbers:  # as a size, which only an input's shape can give, and as a value
            arrays += np.empty((min(max(number, 0), ANY_LENGTH), 0), np.uint8), np.array(number)
        named = dict(zip(self._names, arrays, strict=True))
        results = self._program(weights)(**named)
        return [
            to_tensor(array.transpose(axes) if axes else array, dtype)
            for array, (dtype, axes) in zip(results.values(), self._results, strict=True)
        ]
