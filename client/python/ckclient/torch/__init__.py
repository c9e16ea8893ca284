"""PyTorch models on ckd, for inference. The model stays on the CPU.

>>> fast = torch.compile(model, backend="ckd")
>>> ckclient.torch.publish(model, "classifier", (example,))
"""

from ._backend import backend
from ._export import build, publish

__all__ = ["backend", "build", "publish"]
