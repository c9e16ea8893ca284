"""Waiting for runs under asyncio, on the descriptor from ck_poll_fd()."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from . import _native
from ._error import Error

_Started = TypeVar("_Started")

_WINDOW = 128  # half of the ring, so that plain calls find room too
_ALWAYS_FIT = 3  # runs in the ring, however many tensors they have
_RETRY_SECONDS = 0.001


@dataclass
class _Loop:
    descriptor: int
    calls: int = 0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # calls are submitted in order


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


class Watcher:
    """A connection's awaited runs. A test clears the descriptor for every loop, so whichever loop
    is woken tests the runs of all."""

    def __init__(self, connection: _native.Connection) -> None:
        self.pid = os.getpid()
        self._connection = connection
        self._loops: dict[asyncio.AbstractEventLoop, _Loop] = {}
        self._lock = threading.Lock()  # of the two below
        self._unfinished: dict[int, list[asyncio.Future[None]]] = {}  # cancelled ones too
        self._newest = 0

    async def perform(
        self, start: Callable[[_native.Pending], _Started], may_be_split: bool
    ) -> tuple[_Started, list[Any]]:
        """Has `start` submit a call. Gives what it returned, and the results, once they are in."""
        with contextlib.closing(_native.Pending(self._connection)) as call, self._watch() as turn:
            async with turn:
                started = await self._submit(lambda: start(call), may_be_split)
            try:
                await self._finished(call.ticket())
            except asyncio.CancelledError:
                if not call.cancel():  # it may yet write to the caller's memory
                    await self._finished(call.ticket())
                raise
            return started, call.finish()

    async def _submit(self, start: Callable[[], _Started], may_be_split: bool) -> _Started:
        """A call of several runs cannot be tried twice, so it waits until there is surely room."""
        while oldest := self._run_in_the_way(_ALWAYS_FIT if may_be_split else _WINDOW):
            await self._finished(oldest)
        while True:
            try:
                return start()
            except Error as error:
                if may_be_split or error.status != "CK_ERR_TIMEOUT":
                    raise
            if oldest := self._run_in_the_way(1):
                await self._finished(oldest)
            else:  # plain calls have filled the ring
                await asyncio.sleep(_RETRY_SECONDS)

    @contextlib.contextmanager
    def _watch(self) -> Iterator[asyncio.Lock]:
        """Only while a call keeps the connection, and so the descriptor, open."""
        loop = asyncio.get_running_loop()
        if loop not in self._loops:
            descriptor = _native.poll_fd(self._connection)
            loop.add_reader(descriptor, self._test_all)
            self._loops[loop] = _Loop(descriptor)
        state = self._loops[loop]
        state.calls += 1
        try:
            yield state.turn
        finally:
            state.calls -= 1
            if not state.calls:
                del self._loops[loop]
                loop.remove_reader(state.descriptor)

    def _run_in_the_way(self, window: int) -> int:
        with self._lock:
            oldest = next(iter(self._unfinished), 0)
            return oldest if self._newest - oldest + 1 >= window else 0

    async def _finished(self, ticket: int) -> None:
        waiter = asyncio.get_running_loop().create_future()
        with self._lock:
            if _native.has_finished(self._connection, ticket):
                self._land(ticket)
                return
            self._unfinished.setdefault(ticket, []).append(waiter)
            self._newest = max(self._newest, ticket)
        await waiter

    def _test_all(self) -> None:
        with self._lock:
            for ticket in list(self._unfinished):
                if _native.has_finished(self._connection, ticket):
                    self._land(ticket)

    def _land(self, ticket: int) -> None:
        for waiter in self._unfinished.pop(ticket, ()):
            if waiter.get_loop() is asyncio.get_running_loop():
                _wake(waiter)
            else:
                with contextlib.suppress(RuntimeError):  # that loop is closed
                    waiter.get_loop().call_soon_threadsafe(_wake, waiter)
