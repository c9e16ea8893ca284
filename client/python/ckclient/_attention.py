"""Attention, rotary embedding and the KV cache."""

from ._ops import Ops


class AttentionOps(Ops):
    pass
