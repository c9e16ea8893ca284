"""Sorting, merging, top-k and searching."""

from ._ops import Ops


class OrderOps(Ops):
    pass
