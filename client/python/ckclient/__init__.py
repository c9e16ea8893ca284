"""Run GEMM, other ops and whole programs on the GPUs that ckd owns, with NumPy arrays in and out.

>>> ck = ckclient.connect()
>>> w = ck.constant(weights)
>>> y = ck.gemm(x, w, activation="relu")
"""

from . import _native, fn
from ._builder import Builder
from ._client import Client, connect
from ._error import Error
from ._gemm import GemmOptions
from ._info import DeviceInfo, Info
from ._local import local_model
from ._onnx import Conversion, Model
from ._plan import Plan
from ._program import Program, Run
from ._publishing import Version
from ._scheduling import policy
from ._size import Size
from ._tensor import Tensor
from ._value import Value

__all__ = [
    "Builder",
    "Client",
    "Conversion",
    "DeviceInfo",
    "Error",
    "GemmOptions",
    "Info",
    "Model",
    "Plan",
    "Program",
    "Run",
    "Size",
    "Tensor",
    "Value",
    "Version",
    "connect",
    "fn",
    "local_model",
    "policy",
]
__version__ = _native.VERSION
