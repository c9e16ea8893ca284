from ._attention import AttentionOps
from ._image import ImageOps
from ._order import OrderOps
from ._rows import RowOps
from ._scan import ScanOps
from ._shape import ShapeOps


class AllOps(AttentionOps, ImageOps, OrderOps, RowOps, ScanOps, ShapeOps):
    """What a Client and a Builder have in common."""
