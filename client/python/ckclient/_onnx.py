"""Programs from ONNX files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ._error import Error
from ._program import Program

if TYPE_CHECKING:
    from . import _native
    from ._client import Client


@dataclass(frozen=True)
class Conversion:
    """What converting a model cost. An error is the largest change over the largest magnitude."""

    __module__ = "ckclient"

    weight_error: float  # of the tensor that changed most
    clipped: int  # weights that were past the type's range
    output_errors: dict[str, float]  # on the sample; empty without one


class Model(Program):
    """A Program from Client.load_onnx(). `conversion` is None unless it was converted."""

    __module__ = "ckclient"

    conversion: Conversion | None = None


def _error(got: Any, want: Any) -> float:
    got, want = (np.asarray(each, np.float64) for each in (got, want))
    differs = (got != want) & ~(np.isnan(got) & np.isnan(want))
    worst = np.abs(got[differs] - want[differs]).max(initial=0)
    return float(worst / (np.abs(want[np.isfinite(want)]).max(initial=0) or 1))


def load(
    client: Client,
    connection: _native.Connection,
    path: str | os.PathLike[str],
    type_code: int,
    sizes: Mapping[str, int],
    max_sizes: Mapping[str, int],
    sample: Mapping[str, object] | None,
    reproducible: bool,
) -> Model:
    if both := sizes.keys() & max_sizes.keys():
        raise Error(f"{min(both)} is in both sizes and max_sizes")
    if sample is not None and not type_code:
        raise Error("a sample measures a conversion, but dtype is None")
    axes = tuple((name, n, name in sizes) for name, n in {**sizes, **max_sizes}.items())

    def create(code: int) -> tuple[Model, float, int]:
        handle, error, clipped = connection.load_onnx(os.fsencode(path), code, axes, reproducible)
        return Model(client, handle), error, clipped

    exact = {} if sample is None else create(0)[0](**sample)
    model, weight_error, clipped = create(type_code)
    if type_code:
        rounded = {} if sample is None else model(**sample)
        errors = {name: _error(rounded[name], exact[name]) for name in exact}
        model.conversion = Conversion(weight_error, clipped, errors)
    return model
