"""This machine's copy of a model, for workers that are handed nothing but its name."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable

from ._client import Client, connect
from ._error import Error
from ._program import Program


@functools.lru_cache(maxsize=16)
def _connect(socket: str | None, default: str | None) -> Client:
    return connect(socket)


def shared_client(socket: str | None = None) -> Client:
    """One connection for the process, and for its fork children."""
    return _connect(socket, os.environ.get("CKD_SOCKET"))


@functools.lru_cache(maxsize=64)
def open_once(client: Client, reference: str) -> Program:
    return client.open(reference)


def local_model(reference: str, load: Callable[[Client], Program] | None = None) -> Program:
    """A published program, on the default daemon of the machine that calls this.

    A process opens it once, so every task or request may ask. If that daemon lacks it, load(client)
    makes it, and it is published there for the other workers. A name that exists is never replaced:
    give a new model a new name, or ask for name@hash.
    """
    client = shared_client()
    try:
        return open_once(client, reference)
    except Error as error:
        if error.status != "CK_ERR_NOT_FOUND" or load is None:
            raise
    name, _, wanted = reference.partition("@")
    made = load(client).publish(name)
    if wanted and made != reference:
        raise Error(f"load() gave {made}, not {reference}", "CK_ERR_NOT_FOUND")
    return open_once(client, reference)
