"""A program's plan, from Program.explain(). The fields are those of ckclient/explaining.h."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class StepTensor:
    name: str
    memory: str  # "device", "constant" or "shared"
    type: str  # "f16" and so on
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements

    def __str__(self) -> str:
        return f"{self.type}[{','.join(map(str, self.shape))}]{'*' * (self.memory == 'shared')}"


@dataclass(frozen=True)
class Step:
    """An op as the backend gets it, after rewriting and layout."""

    op: str
    origin: int | None  # the number of the builder's op; None for a copy of the planner's
    fused: str
    kernel: str  # the last that it launches
    is_replayed: bool
    layers: int  # of a batched GEMM
    us: float
    repeats: int  # that were timed back to back
    operands: tuple[StepTensor, ...]
    results: tuple[StepTensor, ...]

    def __str__(self) -> str:
        origin = "-" if self.origin is None else self.origin
        layers = f"{self.layers} x " * (self.layers > 1)
        tensors = " ".join(map(str, (*self.operands, "->", *self.results)))
        what = " +".join([self.op, *self.fused.split()])
        replay = "replayed" if self.is_replayed else ""
        return f"{self.us:9.2f} {origin:>5} {replay:8} {what}  {layers}{tensors}  {self.kernel}"


@dataclass(frozen=True)
class Plan:
    """print() gives a line for each step."""

    __module__ = "ckclient"

    steps: tuple[Step, ...]
    overhead_us: float  # of a batch without steps
    run_us: float  # of the quickest whole run

    def __str__(self) -> str:
        total = sum(each.us for each in self.steps)
        summary = f"{total:9.2f} in all; a whole run took {self.run_us:.2f} us"
        return "\n".join(["       us    op", *map(str, self.steps), summary])


def plan_of(steps: tuple[Any, ...], overhead_us: float, run_us: float) -> Plan:
    def step(fields: tuple[Any, ...]) -> Step:
        tensors: list[Any] = [tuple(StepTensor(*each) for each in side) for side in fields[-2:]]
        return Step(*fields[:-2], *tensors)

    return Plan(tuple(map(step, steps)), overhead_us, run_us)
