"""Run GEMM, other ops and whole programs on the GPUs that ckd owns, with NumPy arrays in and out.

>>> ck = ckclient.connect()
>>> w = ck.constant(weights)
>>> y = ck.gemm(x, w, activation="relu")
"""

import importlib
from typing import TYPE_CHECKING

from . import _native, fn
from ._builder import Builder
from ._client import Client, connect
from ._error import Error
from ._gemm import GemmOptions
from ._local import local_model
from ._program import Program, Run
from ._scheduling import policy
from ._size import Size
from ._tensor import Tensor
from ._value import Value

# Dataclasses would take half of the package's time to import, and a worker needs none of these.
if TYPE_CHECKING:
    from ._info import DeviceInfo, Info
    from ._onnx import Conversion, Model
    from ._plan import Plan
    from ._publishing import Version
else:

    def __getattr__(name):
        for module in ("._info", "._onnx", "._plan", "._publishing") if name in __all__ else ():
            if found := getattr(importlib.import_module(module, __name__), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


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
