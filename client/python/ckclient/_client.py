from __future__ import annotations

import functools
import math
import operator
import os
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike

from . import _gemm, _native
from ._all_ops import AllOps
from ._builder import Builder
from ._error import Error
from ._gemm import Activation, GemmOptions, Precision
from ._operands import destination, einsum_factors
from ._ops import Kind, Word
from ._program import Program
from ._scheduling import Scheduling
from ._tensor import Input, Tensor, as_array, make_constant, native
from ._types import I4, Array, dtype_of, type_of

if TYPE_CHECKING:
    from ._aio import AwaitedOps
    from ._info import Info
    from ._onnx import Model
    from ._publishing import Version

_Out = TypeVar("_Out")
_MEMORIES = {"shared": _native.SHARED, "device": _native.DEVICE}
_FOREVER = _ANY_DEVICE = -1
_DEFAULT_WAIT = -2


def _milliseconds(seconds: float | None, if_none: int) -> int:
    if seconds is None:
        return if_none
    return _FOREVER if seconds * 1000 >= 2**31 - 1 else math.ceil(max(seconds, 0) * 1000)


def _script_name() -> str | None:
    """The library's own default would name every client "python"."""
    if spec := getattr(sys.modules.get("__main__"), "__spec__", None):
        return str(spec.name).removesuffix(".__main__")
    script = os.path.basename(sys.argv[0]) if sys.argv else ""
    return script if script and not script.startswith("-") else None


def connect(
    socket: str | os.PathLike[str] | None = None,
    *,
    device: int | None = None,
    timeout: float | None = 120,
    wait: float | None = None,
    reconnect: float | None = None,
    label: str | None = None,
) -> Client:
    """Connects to ckd.

    socket: by default $CKD_SOCKET, else $XDG_RUNTIME_DIR/ckd.sock if it exists, else
        /run/ckd/ckd.sock.
    device: an index into info().devices; by default the least loaded, from time to time.
    timeout: the seconds to wait for a daemon that is still starting; None waits for ever.
    wait: the seconds to wait for a daemon to listen at all; by default $CKD_WAIT, else 0.
    reconnect: the same for the successor of one that has gone; by default $CKD_RECONNECT, else 30.
        Both may be math.inf.
    label: the client's name in `ckctl top`; by default $CKD_LABEL, else the script's.
    """
    path = None if socket is None else os.fsdecode(socket)
    index = _ANY_DEVICE if device is None else device
    waits = (
        _milliseconds(timeout, _FOREVER),
        _milliseconds(wait, _DEFAULT_WAIT),
        _milliseconds(reconnect, _DEFAULT_WAIT),
    )
    if label is None and not os.environ.get("CKD_LABEL"):
        label = _script_name()
    name = None if label is None else os.fsencode(label)
    outcome: list[_native.Connection | Exception] = []

    def attempt() -> None:
        try:
            outcome.append(_native.Connection(path, index, *waits, name))
        except Exception as failure:
            outcome.append(failure)

    # ck_connect() may take minutes and ignores signals; a join does not.
    thread = threading.Thread(target=attempt, name="ckclient.connect", daemon=True)
    thread.start()
    thread.join()
    if isinstance(outcome[0], Exception):
        raise outcome.pop()  # type: ignore[misc]
    return Client(outcome[0], path)


class Client(AllOps, Scheduling):
    """A connection to ckd, from connect(). Threads may share it, and so may a fork child."""

    __module__ = "ckclient"

    def __init__(self, connection: _native.Connection, socket: str | None = None) -> None:
        self._connection = connection
        self._socket = socket and os.path.abspath(socket)  # None for the default one

    @functools.cached_property
    def aio(self) -> AwaitedOps:
        """The ops as coroutine functions: `await ck.aio.gemm(a, b)`."""
        from ._aio import AwaitedOps

        return AwaitedOps(self._connection)

    def close(self) -> None:
        """Frees the Tensors, and refuses further calls. Shared arrays stay valid."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def info(self) -> Info:
        """The daemon's state."""
        from ._info import DeviceInfo, Info

        fields = self._connection.info()
        devices = tuple(DeviceInfo(**device) for device in fields.pop("devices"))
        return Info(devices=devices, **fields)

    def load_onnx(
        self,
        path: str | os.PathLike[str],
        *,
        dtype: DTypeLike | None = None,
        sample: Mapping[str, object] | None = None,
        sizes: Mapping[str, int] | None = None,
        max_sizes: Mapping[str, int] | None = None,
        reproducible: bool = False,
    ) -> Model:
        """A program from an ONNX file.

        dtype: float16 or bfloat16 converts the weights, and what is computed from them. Inputs and
            outputs keep their types.
        sample: inputs on which to measure the error that the conversion causes.
        sizes, max_sizes: fix dynamic axes, or limit them, by name.
        """
        from . import _onnx

        code = 0 if dtype is None else type_of(dtype_of(dtype), "dtype")
        axes = sizes or {}, max_sizes or {}
        return _onnx.load(self, self._connection, path, code, *axes, sample, reproducible)

    def open(self, reference: str) -> Program:
        """A published program, by its name or as name@hash. It keeps the version that it opens."""
        return Program(self, self._connection.open(reference))

    def unpublish(self, reference: str) -> None:
        """Removes every version of a name, or the one that name@hash gives."""
        self._connection.unpublish(reference)

    def published(self) -> list[Version]:
        """The versions that this user may read: by name, and then the newest first."""
        from ._publishing import version_of

        return [version_of(fields) for fields in self._connection.published()]

    def builder(self, *, reproducible: bool = False) -> Builder:
        """Starts a program: many ops that one submission runs.

        reproducible: it gives the same bits whatever shares its batch, and whatever has been tuned.
        """
        return Builder(self, reproducible)

    def constant(self, array: Input, dtype: DTypeLike | None = None) -> Tensor:
        """A read-only copy that stays in the daemon.

        Equal constants are stored once, and calls that multiply by one run as a batch, whichever
        of the user's processes they come from.
        """
        values = as_array(array, "the constant")
        if dtype is not None:
            values = values.astype(dtype_of(dtype), copy=False)
        return make_constant(self._connection, values)

    @overload
    def zeros(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike = ...,
        *,
        memory: Literal["shared"] = ...,
    ) -> Array: ...
    @overload
    def zeros(
        self, shape: int | Sequence[int], dtype: DTypeLike = ..., *, memory: Literal["device"]
    ) -> Tensor: ...
    def zeros(
        self, shape: int | Sequence[int], dtype: DTypeLike = "float32", *, memory: str = "shared"
    ) -> Array | Tensor:
        """A NumPy array in shared memory, which calls use in place, or a Tensor on the device."""
        return self._allocate(shape, dtype, memory)

    @overload
    def array(
        self, values: Input, dtype: DTypeLike | None = ..., *, memory: Literal["shared"] = ...
    ) -> Array: ...
    @overload
    def array(
        self, values: Input, dtype: DTypeLike | None = ..., *, memory: Literal["device"]
    ) -> Tensor: ...
    def array(
        self, values: Input, dtype: DTypeLike | None = None, *, memory: str = "shared"
    ) -> Array | Tensor:
        """As zeros(), but a copy of `values`."""
        source = native(as_array(values, "values"))
        copy = self._allocate(source.shape, source.dtype if dtype is None else dtype, memory)
        copy[...] = source
        return copy

    def _allocate(self, shape: Any, dtype: DTypeLike, memory: str) -> Array | Tensor:
        if memory not in _MEMORIES:
            raise Error(f"memory is {memory!r}; it must be one of {', '.join(_MEMORIES)}")
        element = dtype_of(dtype)
        if type_of(element, "dtype") == I4:
            raise Error("int4 is for weights: make them a constant")
        lengths = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
        size = math.prod(lengths) * element.itemsize
        if any(length < 0 for length in lengths) or size >= 2**63:
            raise Error(f"an array of {element} cannot have the shape {lengths}")
        buffer = self._connection.allocate(_MEMORIES[memory], size)
        if memory == "shared":
            return np.ndarray(lengths, element, memoryview(buffer))
        return Tensor(self._connection, buffer, element, lengths)

    @overload
    def gemm(
        self,
        a: Input,
        b: Input,
        c: Input | None = ...,
        alpha: float = ...,
        beta: float = ...,
        bias: Input | None = ...,
        activation: Activation | None = ...,
        *,
        out: None = ...,
        dtype: DTypeLike | None = ...,
        **options: Unpack[GemmOptions],
    ) -> Array: ...
    @overload
    def gemm(
        self,
        a: Input,
        b: Input,
        c: Input | None = ...,
        alpha: float = ...,
        beta: float = ...,
        bias: Input | None = ...,
        activation: Activation | None = ...,
        *,
        out: _Out,
        dtype: DTypeLike | None = ...,
        **options: Unpack[GemmOptions],
    ) -> _Out: ...
    def gemm(
        self,
        a: Input,
        b: Input,
        c: Input | None = None,
        alpha: float = 1,
        beta: float = 0,
        bias: Input | None = None,
        activation: Activation | None = None,
        *,
        out: object = None,
        dtype: DTypeLike | None = None,
        **options: Unpack[GemmOptions],
    ) -> object:
        """activation(alpha * a @ b + beta * c + bias), with np.matmul's rules for shapes.

        c is not read when beta is 0. The result is a new array of `dtype`, or goes to `out`.

        a_scale, b_scale: one factor for each block of the operand's last two axes: a number, a
            column, a row, or a grid. a_block and b_block give the blocks' sizes if the last ones
            are cut short.
        gate, gate_scale, gate_bias: a second weight like b, to which the activation then applies:
            activation(alpha * a @ gate + gate_bias) * (alpha * a @ b + beta * c + bias).
        extras: pairs such as ("add", x) and ("multiply", y), applied in order at the end.
        precision: "full", "tf32" or "split", for float32.
        schedule: "auto", "data_parallel", "persistent", "split_k" (see `splits`) or "stream_k".
        reduction: "ordered" or "atomic".
        """
        fields, narrow = _gemm.describe(
            self._connection, a, b, c, alpha, beta, bias, activation, out, dtype, options
        )
        result = self._connection.gemm(fields)
        if out is not None:
            return out
        return result[narrow] if narrow else result

    def gemm_grouped(
        self, groups: Iterable[Sequence[Input] | Mapping[str, Any]], **common: Any
    ) -> list[Any]:
        """Several GEMMs, each of its own shape and type, in one run. Returns their results.

        A group is a pair (a, b), or a dict of gemm()'s arguments. `common` holds those of gemm()'s
        keywords that apply to every group which does not set them.
        """
        calls, endings = [], []
        for index, group in enumerate(groups):
            try:
                fields, narrow, out = self._describe_group(**common | _keywords(group))
            except Error as error:
                raise Error(f"group {index}: {error}", error.status) from None
            calls.append(fields)
            endings.append((narrow, out))
        results = self._connection.gemm_grouped(*calls)
        return [
            out if out is not None else result[narrow] if narrow else result
            for result, (narrow, out) in zip(results, endings, strict=True)
        ]

    def _describe_group(
        self,
        a: Input,
        b: Input,
        c: Input | None = None,
        alpha: float = 1,
        beta: float = 0,
        bias: Input | None = None,
        activation: Activation | None = None,
        out: object = None,
        dtype: DTypeLike | None = None,
        **options: Unpack[GemmOptions],
    ) -> tuple[Any, Any, object]:
        described = _gemm.describe(
            self._connection, a, b, c, alpha, beta, bias, activation, out, dtype, options
        )
        return *described, out

    @overload
    def einsum(
        self,
        subscripts: str,
        a: Input,
        b: Input,
        *,
        out: None = ...,
        dtype: DTypeLike | None = ...,
        precision: Precision | None = ...,
    ) -> Array: ...
    @overload
    def einsum(
        self,
        subscripts: str,
        a: Input,
        b: Input,
        *,
        out: _Out,
        dtype: DTypeLike | None = ...,
        precision: Precision | None = ...,
    ) -> _Out: ...
    def einsum(
        self,
        subscripts: str,
        a: Input,
        b: Input,
        *,
        out: object = None,
        dtype: DTypeLike | None = None,
        precision: Precision | None = None,
    ) -> object:
        """A contraction of two operands, written as for np.einsum: "bik,bkj->bij"."""
        a, b = einsum_factors(a, b)
        target, result_type = destination(out, dtype)
        result = self._connection.einsum(subscripts, a, b, target, result_type, precision)
        if out is not None:
            return out
        return result if result.ndim else result[()]

    def copy(self, x: Input, *, out: object = None) -> Any:
        """A copy that the daemon makes, between any kinds of memory."""
        result = self._connection.copy(self._operand(x, "x"), destination(out, None)[0])
        return result if out is None else out

    def _apply(
        self,
        kind: Kind,
        operands: Sequence[object],
        *words: Word,
        out: object = None,
        dtype: DTypeLike | None = None,
    ) -> Any:
        given = () if out is None else out if isinstance(out, tuple) else (out,)
        first, result_type = destination(given[0] if given else None, dtype)
        outs = (first, *(destination(each, None)[0] for each in given[1:])) if given else ()
        arrays = tuple(None if x is None else self._operand(x, "an operand") for x in operands)
        made = self._connection.apply(kind, arrays, words, outs, result_type)
        results = [
            given[at] if given and given[at] is not None else each if each.ndim else each[()]
            for at, each in enumerate(made)
        ]
        return tuple(results) if len(results) > 1 else results[0] if results else operands[0]


def _keywords(group: Sequence[Input] | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(group, Mapping):
        return dict(group)
    if not isinstance(group, tuple | list) or len(group) != 2:
        raise Error("it must be a pair (a, b), or a dict of gemm()'s arguments")
    return {"a": group[0], "b": group[1]}
