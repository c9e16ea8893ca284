"""torch.compile's `options`, and the connection that graphs use unless those name one."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from .._client import Client, connect

default_client = functools.cache(connect)


@dataclass(frozen=True)
class Settings:
    client: Client | None = None
    reproducible: bool = False
    fallback: bool = True

    def connection(self) -> Client:
        return self.client or default_client()

    def forget_connection(self) -> bool:
        """Whether the next call will connect afresh."""
        if not self.client:
            default_client.cache_clear()
        return not self.client
