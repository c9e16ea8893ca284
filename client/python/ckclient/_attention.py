"""Attention, rotary embedding and the KV cache. Tensors are [batch, heads, length, dim]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from ._ops import Argument, Kind, Ops, choice, real

# Lengths, offsets or starts: one for each sequence.
Positions: TypeAlias = Argument | Sequence[int]

_ALIGNMENTS = (None, "top_left", "bottom_right")


class AttentionOps(Ops):
    def attention(
        self,
        q: Argument,
        k: Argument,
        v: Argument,
        mask: Argument | None = None,
        causal: Literal["top_left", "bottom_right"] | None = None,
        scale: float | None = None,
        *,
        window: int | None = None,
        q_lengths: Positions | None = None,
        kv_lengths: Positions | None = None,
        q_offsets: Positions | None = None,
        kv_offsets: Positions | None = None,
        out: object = None,
    ) -> Any:
        """softmax(scale q k^T + mask) v, where `scale` is by default 1 / sqrt(dim).

        k and v may have fewer heads than q. A boolean mask is true where a key counts. `window` is
        the most keys that a causal query sees. Lengths cut each sequence short; offsets instead say
        where each starts in a batch of 1. A query that sees no key gives zeros.
        """
        lists = [
            self._positions(q_lengths, "q_lengths"),
            self._positions(kv_lengths, "kv_lengths"),
            self._positions(q_offsets, "q_offsets"),
            self._positions(kv_offsets, "kv_offsets"),
        ]
        words = real(scale), choice(causal, "causal", _ALIGNMENTS), window
        return self._apply(Kind.ATTENTION, [q, k, v, mask, *lists], *words, out=out)

    def rope(
        self,
        x: Argument,
        cos: Argument,
        sin: Argument,
        starts: Positions | None = None,
        *,
        interleaved: bool = False,
        out: object = None,
    ) -> Any:
        """Turns the pairs of row r by the angles at position r, plus its sequence's start.

        The tables are [positions, pairs] or [batch, positions, pairs]. Pair i is elements i and
        pairs + i, or with `interleaved` 2i and 2i + 1. Any further elements are copied.
        """
        operands = [x, cos, sin, self._positions(starts, "starts")]
        return self._apply(Kind.ROPE, operands, int(interleaved), out=out)

    def append(self, cache: Argument, new: Argument, starts: Positions) -> Any:
        """Writes `new` into `cache` itself, each sequence from its start on, and gives `cache`."""
        return self._apply(Kind.APPEND, [cache, new, self._positions(starts, "starts")])

    def _positions(self, values: object, name: str) -> object:
        return None if values is None else self._operand(values, name, like=np.dtype(np.int64))
