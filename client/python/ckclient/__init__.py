"""Run GEMM on the GPUs that ckd owns, with NumPy arrays in and out.

>>> ck = ckclient.connect()
>>> w = ck.constant(weights)
>>> y = ck.gemm(x, w, activation="relu")
"""

from . import _native
from ._client import Client, connect
from ._error import Error
from ._gemm import GemmOptions
from ._info import DeviceInfo, Info
from ._tensor import Tensor

__all__ = ["Client", "DeviceInfo", "Error", "GemmOptions", "Info", "Tensor", "connect"]
__version__ = _native.VERSION
