"""What may be passed as an operand, and as out."""

import array
import ctypes

import ml_dtypes as ml
import numpy as np
import pytest
from support import check, exact, refused, whole


def unaligned(x):
    moved = np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), 1)
    moved[...] = x
    return moved


def record_field(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


WRITABLE_LAYOUTS = {
    "dense": lambda x: x,
    "fortran": np.asfortranarray,
    "permuted": lambda x: x.transpose(1, 2, 0).copy().transpose(2, 0, 1),
    "reversed": lambda x: x[::-1, :, ::-1],
    "stepped": lambda x: x.repeat(2, axis=1).repeat(3, axis=2)[:, ::2, 1::3],
    "unaligned": unaligned,
    "record field": record_field,
}
LAYOUTS = WRITABLE_LAYOUTS | {
    "broadcast rows": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "broadcast element": lambda x: np.broadcast_to(np.float32(2), x.shape),
    "overlapping": lambda x: np.lib.stride_tricks.as_strided(x, x.shape, (4, 4, 8)),
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "read-only": read_only,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_inputs_take_any_layout(ck, layout):
    a, b, c = (LAYOUTS[layout](x) for x in (whole(2, 5, 7), whole(2, 7, 3), whole(2, 5, 3)))
    check(ck.gemm(a, b, c, beta=2), a @ b + 2 * c)
    check(ck.gemm(a, ck.constant(b)), a @ b)
    check(ck.einsum("bik,bkj->ij", a, b), (a @ b).sum(0))


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_out_takes_any_layout(ck, layout):
    a, b, out = whole(2, 5, 7), whole(7, 3), WRITABLE_LAYOUTS[layout](whole(2, 5, 3))
    assert ck.gemm(a, b, out=out) is out
    check(out, a @ b)


def test_out_may_be_an_operand_and_its_neighbours_are_untouched(ck):
    for x in whole(6, 8), ck.array(whole(6, 8)):
        want, part = x.copy(), x[1:5, 2:6]
        want[1:5, 2:6] = part @ part + part
        ck.gemm(part, part, part, beta=1, out=part)
        check(x, want)


SHAPES = [
    ((4,), (4,)),
    ((4,), (4, 3)),
    ((3, 4), (4,)),
    ((4,), (2, 4, 3)),
    ((2, 3, 4), (4,)),
    ((2, 1, 3, 4), (5, 4, 2)),
    ((1, 1), (1, 1)),
    ((0, 4), (4, 3)),
    ((3, 0), (0, 2)),
    ((3, 4), (4, 0)),
    ((0, 3, 4), (4, 2)),
    ((0,), (0,)),
]


@pytest.mark.parametrize(("a_shape", "b_shape"), SHAPES)
def test_shapes_follow_matmul(ck, a_shape, b_shape):
    a, b = whole(*a_shape), whole(*b_shape, seed=1)
    want = a @ b
    for weights in b, ck.constant(b):
        got = ck.gemm(a, weights)
        assert type(got) is type(want)
        check(got, want)
    c = np.asarray(whole(*want.shape, seed=2))
    check(ck.gemm(a, b, c, beta=1, extras=[("multiply", c)]), (want + c) * c)
    check(ck.gemm(a, b, out=c), want)


@pytest.mark.parametrize(
    ("a_type", "b_type", "result"),
    [
        (np.float16, np.float16, np.float16),
        (np.float64, np.float64, np.float64),
        (ml.bfloat16, ml.bfloat16, ml.bfloat16),
        (np.float32, np.float64, np.float64),
        (np.float16, np.float32, np.float32),
        (np.float16, ml.bfloat16, np.float32),
        (np.float32, np.int64, np.float64),
        (np.float32, np.int8, np.float32),
        (np.float32, ml.int4, np.float32),
        (np.bool_, np.float32, np.float32),
        (np.int64, np.int64, np.float64),
        (np.uint8, np.uint8, np.float64),
        (np.int8, np.int8, np.int32),
        (np.int8, ml.int4, np.int32),
        (np.float16, np.int8, np.float16),
        (np.float16, ml.int4, np.float16),
        (ml.bfloat16, ml.float8_e4m3fn, ml.bfloat16),
        (ml.float8_e4m3fn, ml.float8_e5m2, np.float32),
        (ml.float8_e4m3fnuz, ml.float8_e5m2fnuz, np.float32),
        (ml.float8_e4m3fn, np.int8, np.float32),
    ],
)
def test_types_mix(ck, a_type, b_type, result):
    a, b = whole(3, 7, dtype=a_type), whole(7, 4, dtype=b_type)
    check(ck.gemm(a, b), exact(a) @ exact(b), result)
    check(ck.einsum("ik,kj", a, b), exact(a) @ exact(b), result)


def test_lists_and_numbers(ck):
    check(ck.gemm([[1, 2], [3, 4]], [0.5, 1]), [2.5, 5.5], np.float64)
    w = ck.constant([[1, 2], [3, 4]], np.float16)
    check(ck.gemm([1, 1], w, 10, beta=1, bias=[1, 2]), [15, 18], np.float16)
    check(ck.gemm([[1, 1]], w, bias=0.5, a_scale=2), [[8.5, 12.5]], np.float16)


def test_the_buffer_protocol(ck):
    out = array.array("f", [0, 0])
    assert ck.gemm(array.array("f", [1, 2]), memoryview(np.eye(2, dtype="f") * 3), out=out) is out
    assert list(out) == [3, 6]


class Foreign:
    """Offers DLPack alone, and can claim a type that NumPy lacks, as PyTorch's tensors do."""

    def __init__(self, values, type_code=None, device=1):
        self.values, self.type_code, self.device = values, type_code, device

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, **options):
        if self.type_code is None:
            return self.values.__dlpack__(**options)
        capsule = self.values.view(f"u{self.values.itemsize}").__dlpack__(**options)
        name, offset = (b"dltensor_versioned", 52) if options else (b"dltensor", 20)
        pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
        ctypes.c_uint8.from_address(tensor + offset).value = self.type_code
        return capsule


class Unversioned(Foreign):
    def __dlpack__(self):
        return super().__dlpack__()


class Negated(Foreign):
    def is_neg(self):
        return True


@pytest.mark.parametrize(
    ("dtype", "code", "result"),
    [
        (np.float32, None, np.float32),
        (ml.bfloat16, 4, ml.bfloat16),
        (ml.float8_e4m3fn, 10, np.float32),
        (ml.float8_e5m2fnuz, 13, np.float32),
    ],
)
def test_dlpack(ck, dtype, code, result):
    a, b = whole(3, 5, dtype=dtype), whole(4, 5, dtype=dtype).T
    check(ck.gemm(Foreign(a, code), Unversioned(b, code)), exact(a) @ exact(b), result)


def test_dlpack_as_out(ck):
    a, out = whole(3, 3), Foreign(whole(3, 3, dtype=ml.bfloat16), 4)
    assert ck.gemm(a, a, out=out) is out
    check(out.values, a @ a, ml.bfloat16)


X = whole(2, 2)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"a": 2.0}, "a has no axes"),
        ({"b": np.array(2.0)}, "b has no axes"),
        ({"a": None}, "a is object"),
        ({"b": X.astype(complex)}, "b is complex128"),
        ({"b": X.astype(np.longdouble)}, "b is float128"),
        ({"a": [["x", "y"]]}, "a is <U1"),
        ({"a": [[1, 2], [3]]}, "a cannot be read as an array"),
        ({"a": np.zeros((1,) * 8 + (2,), "f")}, "a has 9 axes; the most is 8"),
        ({"a": Foreign(X, device=2)}, "a is not in host memory"),
        ({"a": Foreign(X, type_code=3)}, "a cannot be read as an array"),
        ({"a": Negated(X)}, "call resolve_neg"),
        ({"bias": [1j, 2]}, "bias is complex128"),
        ({"out": whole(2, 3)}, r"out has the shape \(2, 3\), but the result has \(2, 2\)"),
        ({"out": read_only(X)}, "out is read-only"),
        ({"out": X.tolist()}, "out is a list"),
        ({"out": X.astype(">f4")}, "out is >f4"),
        ({"out": X.astype(ml.int4)}, "out cannot have the type int4"),
        ({"out": X.copy(), "dtype": "float16"}, "dtype is float16, but out is float32"),
        ({"dtype": np.complex64}, "dtype is complex64; ckd's types are float64"),
    ],
)
def test_refusals(ck, arguments, says):
    with refused(says):
        ck.gemm(**{"a": X, "b": X} | arguments)
    check(ck.gemm(X, X), X @ X)
