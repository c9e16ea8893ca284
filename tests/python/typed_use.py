"""What a user's type checker must accept and refuse. It is read by mypy, and never run."""

from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import ckclient

with ckclient.connect() as ck:
    w = ck.constant(np.eye(2))
    on_device = ck.zeros((2, 2), memory="device")
    assert_type(ck.zeros(2), NDArray[Any])
    assert_type(ck.gemm([1.0, 2.0], w.T, activation="relu", b_scale=2), NDArray[Any])
    assert_type(ck.gemm(w, w, out=on_device, extras=[("add", w)]), ckclient.Tensor)
    assert_type(ck.einsum("ij,jk", w, on_device[:1]), NDArray[Any])
    assert_type(ck.info().devices[0].runs, int)
    b = ck.builder()
    x = b.input("x", "float64", [b.size("rows", 8) * 2, 2])
    b.output("y", b.gemm(b.reshape(x, (-1, 2)), w, extras=[("add", x)]))
    assert_type(b.build().bind("device", x=on_device), ckclient.Run)
    ck.gemm(w, w, activation="swish")  # type: ignore[call-overload]
    ck.gemm(w, w, b_scales=2)  # type: ignore[call-overload]
