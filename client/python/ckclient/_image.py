"""Convolution, pooling and resizing."""

from ._ops import Ops


class ImageOps(Ops):
    pass
