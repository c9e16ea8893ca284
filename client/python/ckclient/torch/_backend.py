"""What torch.compile calls."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx import GraphModule, Node

from .._error import Error
from ._operators import decompositions, keeping_whole, tidy
from ._partition import Partition, listed
from ._settings import Settings
from ._translation import symbols_of, traced

_announced: set[tuple[object, str]] = set()


def _announce(operators: set[str], settings: Settings) -> None:
    names = ", ".join(sorted(operators))
    if operators and not settings.fallback:
        raise Error(f"ckd cannot run {names}", "CK_ERR_UNSUPPORTED")
    code = torch._guards.TracingContext.get().traced_code[0]
    news = {(code, each) for each in operators} - _announced
    if news:  # PyTorch compiles the same code again for other shapes
        _announced.update(news)
        warnings.warn(f"ckd leaves these operators to PyTorch, on the CPU: {names}", stacklevel=1)


def _weights_of(module: GraphModule) -> set[Node]:
    """Parameters, buffers that the graph does not change, and tensors written in the code."""
    facts = torch._guards.TracingContext.get().fw_metadata
    inputs = module.graph.find_nodes(op="placeholder")
    kept = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
    found = [*(inputs[i] for i in kept), *module.graph.find_nodes(op="get_attr", sort=False)]
    return {each for each in found if not symbols_of(traced(each))}


class _NoGradient(torch.autograd.Function):  # type: ignore[misc]
    """Results with no history would let a training loop go on without learning."""

    @staticmethod
    def forward(_: Any, run: Callable[..., Any], __: torch.Tensor, args: Any) -> Any:
        return tuple(run(*args))

    @staticmethod
    def backward(*_: object) -> None:
        raise RuntimeError('torch.compile(backend="ckd") is for inference, and has no gradients')


def _for_inference(run: Callable[..., Any], trained: int | None, mode: bool | None) -> Any:
    """`trained` is an argument that requires a gradient, and `mode` the grad mode to leave."""

    def call(*args: Any) -> Any:
        results = run(*args) if trained is None else _NoGradient.apply(run, args[trained], args)
        if mode is not None:
            torch.set_grad_enabled(mode)
        return results

    return run if trained is None and mode is None else call


def _remove_grad_modes(module: GraphModule) -> bool | None:
    """Gives the last, if that is a change."""
    mode = torch.is_grad_enabled()
    for node in module.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled):
        mode = node.args[0]
        module.graph.erase_node(node)
    module.recompile()
    return None if mode == torch.is_grad_enabled() else mode


def _trained_argument(module: GraphModule, examples: Sequence[Any]) -> int | None:
    results = (
        each.meta.get("example_value") for each in module.graph.output_node().all_input_nodes
    )
    if not any(getattr(each, "requires_grad", False) for each in results):
        return None
    return next((i for i, x in enumerate(examples) if getattr(x, "requires_grad", False)), None)


def backend(
    module: GraphModule, examples: Sequence[Any], options: Mapping[str, Any] | None = None, **_: Any
) -> Any:
    """torch.compile(model, backend="ckd") calls this.

    options: "client", to use instead of the default connection; "reproducible", as for
        Client.builder(); "fallback", which if false refuses what would otherwise run in PyTorch.
    """
    known = [each.name for each in dataclasses.fields(Settings)]
    if unknown := set(options or ()) - set(known):
        raise Error(f"ckd has no option {min(unknown)!r}; its options are {', '.join(known)}")
    settings = Settings(**options or {})

    def translate(aten_module: GraphModule, _: object) -> Any:
        tidy(aten_module.graph)
        partition = Partition(aten_module, _weights_of(aten_module), settings)
        _announce(listed(partition.refused), settings)
        return make_boxed_func(partition.module().forward)

    trained, mode = _trained_argument(module, examples), _remove_grad_modes(module)
    trace = aot_autograd(
        fw_compiler=translate, decompositions=decompositions(), keep_inference_input_mutations=False
    )
    with torch.no_grad(), keeping_whole():
        return _for_inference(trace(module, examples), trained, mode)
