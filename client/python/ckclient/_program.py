from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._error import Error
from ._operands import destination
from ._tensor import Operand, Tensor
from ._types import DTYPES, DType

if TYPE_CHECKING:
    from ._client import Client
    from ._native import _Inputs, _Outs
    from ._plan import Plan
    from ._publishing import Readers

_OF_THIS_PROCESS = ("_client", "_handle")


class Program:
    """From Builder.build() or Client.open().

    inputs, outputs: the dtype of each name.
    shapes: the shape of each of those. A length is a number, a size's name, or None if it follows
        from the sizes in another way.
    sizes: the maximum of each named size.
    reference: name@hash if it was opened, else None.

    One that was opened or published can be pickled, as its name@hash.
    """

    __module__ = "ckclient"

    def __init__(self, client: Client, handle: _native.Program) -> None:
        self._client, self._handle = client, handle
        reference, sizes, inputs, outputs = handle.signature()
        self.reference = self._published_as = reference or None
        self._socket = client._socket
        self.sizes = dict(sizes)
        self.inputs: dict[str, DType] = {name: DTYPES[code] for name, code, _, _ in inputs}
        self.outputs: dict[str, DType] = {name: DTYPES[code] for name, code, _, _ in outputs}
        self.shapes: dict[str, tuple[int | str | None, ...]] = {
            name: tuple(n if n is None or n >= 0 else sizes[-1 - n][0] for n in shape)
            for name, _, shape, _ in outputs + inputs
        }
        self._written = {name for name, _, _, is_written in inputs if is_written}

    def publish(
        self, name: str, *, readers: Readers | None = None, group: int | str | None = None
    ) -> str:
        """Stores it, with its constants, as the current version of a name. Gives name@hash.

        readers: who may open it; by default its owner alone, or the group if one is given.
        """
        from ._publishing import access_fields

        self._published_as = self._handle.publish(name, *access_fields(readers, group))
        return self._published_as

    def __getstate__(self) -> dict[str, Any]:
        if not self._published_as:
            raise TypeError("only a published program can go to another process: call publish()")
        state = {key: value for key, value in vars(self).items() if key not in _OF_THIS_PROCESS}
        return state | {"reference": self._published_as}

    # An unpickled program is opened on first use: a Pool hangs if unpickling a task fails.

    @functools.cached_property
    def _client(self) -> Client:
        from ._local import shared_client

        return shared_client(self._socket)

    @functools.cached_property
    def _handle(self) -> _native.Program:
        from ._local import open_once

        return open_once(self._client, self.reference)._handle

    def _arrange(self, tensors: Mapping[str, object]) -> tuple[_Inputs, _Outs]:
        if missing := self.inputs.keys() - tensors.keys():
            raise Error(f"input {min(missing)} is missing; the inputs are {', '.join(self.inputs)}")
        if unknown := tensors.keys() - self.inputs.keys() - self.outputs.keys():
            raise Error(f"the program has no input or output named {min(unknown)}")
        inputs = tuple(
            (name, self._client._operand(tensors[name], name, dtype), name in self._written)
            for name, dtype in self.inputs.items()
        )
        outs = (None if name in self.inputs else tensors.get(name) for name in self.outputs)
        return inputs, tuple(None if out is None else destination(out, None)[0] for out in outs)

    def __call__(self, /, **tensors: object) -> dict[str, Any]:
        """Runs it on the named inputs. An output goes to a new array, unless one is named too."""
        return dict(zip(self.outputs, self._handle.call(*self._arrange(tensors)), strict=True))

    async def aio(self, /, **tensors: object) -> dict[str, Any]:
        """As calling it, but awaited."""
        arranged = self._arrange(tensors)
        _, results = await self._client.aio._perform(
            lambda later: self._handle.call(*arranged, later)
        )
        return dict(zip(self.outputs, results, strict=True))

    def bind(self, memory: Literal["shared", "device"] = "shared", /, **tensors: object) -> Run:
        """Fixes the tensors, which must be Tensors or shared arrays, for many runs.

        The outputs that are not named are made in `memory`.
        """
        inputs, outs = self._arrange(tensors)
        shapes = self._handle.shapes(inputs, outs)
        outputs = {
            name: self._client._allocate(shape, dtype, memory) if out is None else out
            for (name, dtype), shape, out in zip(self.outputs.items(), shapes, outs, strict=True)
        }
        placed = tuple((name, self._placed(each), written) for name, each, written in inputs)
        targets = tuple(map(self._placed, outputs.values()))
        bound = self._handle.bind(placed, targets)
        given = {name: each for name, each, _ in inputs}
        return Run(self, bound, (placed, targets), given, outputs)

    def explain(self, memory: Literal["shared", "device"] = "shared", /, **tensors: object) -> Plan:
        """Runs it many times, and gives its steps with their times.

        Arrays are copied to `memory` first. Tensors are used where they are.
        """
        for name, dtype in self.inputs.items():
            if name in tensors and not isinstance(tensors[name], Tensor):
                array = self._client._operand(tensors[name], name, dtype)
                tensors[name] = self._client.array(array, memory=memory)
        return self.bind(memory, **tensors).explain()

    def _placed(self, array: Operand) -> Operand:
        """An empty array lies in no buffer, so a Tensor stands in for it."""
        return (
            array
            if all(array.shape)
            else self._client._allocate(array.shape, array.dtype, "device")
        )


class Run:
    """A program over fixed tensors, from Program.bind(). It copies and allocates nothing."""

    __module__ = "ckclient"

    def __init__(
        self,
        program: Program,
        bound: bytes,
        kept: object,
        inputs: dict[str, Operand],
        outputs: dict[str, Operand],
    ) -> None:
        self._client, self._handle = program._client, program._handle
        self._bound, self._kept = bound, kept
        self.inputs: dict[str, Any] = inputs
        self.outputs: dict[str, Any] = outputs

    def __call__(self) -> dict[str, Any]:
        """Runs it, waits, and gives `outputs`."""
        self._handle.run(self._bound)
        return self.outputs

    async def aio(self) -> dict[str, Any]:
        """As calling it, but awaited."""
        await self._client.aio._perform(lambda later: self._handle.start(self._bound, later))
        return self.outputs

    def explain(self) -> Plan:
        """As Program.explain()."""
        from ._plan import plan_of

        return plan_of(*self._handle.explain(self._bound))

    def submit(self) -> int:
        """Queues a run, and gives its ticket. Leave its shared arrays alone until wait()."""
        return self._handle.submit(self._bound)

    def wait(self, ticket: int) -> dict[str, Any]:
        self._handle.wait(ticket)
        return self.outputs
