"""A client's ops as coroutines. It is imported on first use, since asyncio is slow to import."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from . import _native
from ._all_ops import AllOps
from ._client import Client
from ._ops import Kind, Word
from ._watcher import Watcher

_Started = TypeVar("_Started")
_OWN_CALLS = ("gemm", "gemm_grouped", "einsum", "copy")  # the other ops all go through _apply()


class _Submitting:
    """Stands in for a connection, whose ops then return as soon as they are submitted."""

    def __init__(self, connection: _native.Connection, later: _native.Pending) -> None:
        self._connection, self._later = connection, later

    def __getattr__(self, name: str) -> Any:
        return getattr(self._later if name in (*_OWN_CALLS, "apply") else self._connection, name)


def _filled(returned: Any, results: list[Any]) -> Any:
    """A scalar was taken from its array before the run had written that."""
    if isinstance(returned, list | tuple):
        pairs = zip(returned, results, strict=True)
        return type(returned)(_filled(each, [result]) for each, result in pairs)
    return results[0].flat[0] if isinstance(returned, np.generic) and results else returned


@dataclass
class _Step:
    """An op that has not run. It is another's operand where a call takes several runs."""

    kind: Kind
    operands: Sequence[object]
    words: Sequence[Word]
    options: dict[str, Any]


class _Describing(AllOps):
    def _apply(self, kind: Kind, operands: Sequence[object], *words: Word, **options: Any) -> _Step:
        return _Step(kind, operands, words, options)


class AwaitedOps:
    """Client.aio: each of the client's ops, with the same arguments, as a coroutine function."""

    __module__ = "ckclient"

    def __init__(self, connection: _native.Connection) -> None:
        self._connection = connection
        self._watcher = Watcher(connection)

    def __dir__(self) -> list[str]:
        return [name for name in (*dir(AllOps), *_OWN_CALLS) if not name.startswith("_")]

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        if name not in self.__dir__():
            raise AttributeError(f"{name} is not an op, and only ops can be awaited")

        @functools.wraps(getattr(Client, name))
        async def op(*arguments: Any, **options: Any) -> Any:
            if name in _OWN_CALLS:
                return await self._call(name, *arguments, **options)
            return await self._run(getattr(_Describing(), name)(*arguments, **options))

        setattr(self, name, op)
        return op

    async def _run(self, step: _Step) -> Any:
        operands = [await self._run(x) if isinstance(x, _Step) else x for x in step.operands]
        return await self._call("_apply", step.kind, operands, *step.words, **step.options)

    async def _call(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        def start(later: _native.Pending) -> Any:
            connection: Any = _Submitting(self._connection, later)
            return getattr(Client(connection), name)(*arguments, **options)

        return _filled(*await self._perform(start, may_be_split=name == "gemm_grouped"))

    async def _perform(
        self, start: Callable[[_native.Pending], _Started], may_be_split: bool = False
    ) -> tuple[_Started, list[Any]]:
        if self._watcher.pid != os.getpid():  # the runs and the descriptor stayed with the parent
            self._watcher = Watcher(self._connection)
        return await self._watcher.perform(start, may_be_split)
