"""Elementwise expressions, softmax, norms, gather and pad."""

from ._ops import Ops


class RowOps(Ops):
    pass
