"""torch.compile's `options`, and the connection that graphs use unless those name one."""

from __future__ import annotations

from dataclasses import dataclass

from .._client import Client
from .._local import shared_client


@dataclass(frozen=True)
class Settings:
    client: Client | None = None
    reproducible: bool = False
    fallback: bool = True

    def connection(self) -> Client:
        return self.client or shared_client()
