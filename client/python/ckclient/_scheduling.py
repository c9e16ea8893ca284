"""Priorities, deadlines, cancellation and back-pressure."""

from __future__ import annotations

import contextlib
import contextvars
import math
from collections.abc import Iterator
from typing import Literal

from . import _native
from ._error import Error

Priority = Literal["interactive", "normal", "background"]
_PRIORITIES = {"interactive": 1, "normal": 0, "background": -1}  # ck_priority
_policy: contextvars.ContextVar[tuple[int, int, int] | None]
_policy = contextvars.ContextVar("ckclient.policy", default=None)


def _fields(
    priority: Priority, deadline: float | None, full_timeout: float | None
) -> tuple[int, int, int]:
    if priority not in _PRIORITIES:
        raise Error(f"priority is {priority!r}; it must be one of {', '.join(_PRIORITIES)}")
    if deadline is not None and not deadline > 0:
        raise Error(f"deadline is {deadline}; it must be a positive number of seconds, or None")
    if full_timeout is not None and not full_timeout >= 0:
        raise Error(f"full_timeout is {full_timeout}; it must be 0 or more seconds, or None")
    return (
        _PRIORITIES[priority],
        0 if deadline is None else math.ceil(min(deadline * 1e6, 2**63)),
        -1 if full_timeout is None else math.ceil(min(full_timeout * 1e3, 2**31 - 1)),
    )


@contextlib.contextmanager
def policy(
    priority: Priority = "normal",
    *,
    deadline: float | None = None,
    full_timeout: float | None = None,
) -> Iterator[None]:
    """Overrides Client.set_policy() for the runs that this thread or task submits in the block."""
    _native.follow_policy(_policy.get)
    token = _policy.set(_fields(priority, deadline, full_timeout))
    try:
        yield
    finally:
        _policy.reset(token)


class Scheduling:
    _connection: _native.Connection

    def set_policy(
        self,
        priority: Priority = "normal",
        *,
        deadline: float | None = None,
        full_timeout: float | None = None,
    ) -> None:
        """Says how this client's later runs are scheduled.

        deadline: the seconds after which a run that has not started fails with CK_ERR_DEADLINE.
        full_timeout: the seconds that a submission waits while 256 runs are unfinished, before it
            fails with CK_ERR_TIMEOUT.
        """
        self._connection.set_policy(_fields(priority, deadline, full_timeout))

    def cancel(self, ticket: int | None = None) -> None:
        """Makes a run fail with CK_ERR_CANCELLED, unless it has started.

        ticket: from Run.submit(); by default every unfinished run, of any thread.
        """
        self._connection.cancel(ticket)
