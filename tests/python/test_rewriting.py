"""Networks spelled out node by node, as an importer gives them, against NumPy."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import refused

import ckclient
from ckclient import fn

WIDTH, HEADS, POSITIONS = 32, 4, 12
TOLERANCES = {"float32": 1e-4, "float16": 2e-2}


class Nodes:
    """One op for each step."""

    def __init__(self, builder, dtype):
        self.b, self.dtype = builder, dtype

    def constant(self, array):
        return self.b.constant(np.asarray(array, self.dtype))

    def binary(self, function, x, y):
        return self.b.map(function, x, y)

    def unary(self, name, x):
        return self.b.map(getattr(fn, name), x)

    def __getattr__(self, name):
        return getattr(self.b, name)


class Oracle:
    """The same steps in NumPy, in float64."""

    def __init__(self, dtype):
        self.dtype = dtype

    def constant(self, array):
        return np.asarray(array, self.dtype).astype(np.float64)

    def binary(self, function, x, y):
        return function(x, y)

    def unary(self, name, x):
        return {
            "erf": np.vectorize(math.erf),
            "sqrt": np.sqrt,
            "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
            "relu": lambda x: np.maximum(x, 0),
        }[name](x)

    def softmax(self, x):
        weights = np.exp(x - x.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    def conv(self, x, w, padding):
        padded = np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * 2)
        windows = np.lib.stride_tricks.sliding_window_view(padded, w.shape[2:], (2, 3))
        return np.einsum("nchwrs,fcrs->nfhw", windows, w)

    def batch_norm(self, x, *vectors):
        mean, variance, scale, bias = (each[:, None, None] for each in vectors)
        return (x - mean) / np.sqrt(variance + 1e-5) * scale + bias

    gemm, mean, reshape, expand = map(
        staticmethod, (np.matmul, np.mean, np.reshape, np.broadcast_to)
    )


class Network:
    def __init__(self, ops):
        self.ops, self.random = ops, np.random.default_rng(0)

    def weight(self, *shape, low=-0.3, high=0.3):
        return self.ops.constant(self.random.uniform(low, high, shape))

    def add(self, x, y):
        return self.ops.binary(lambda x, y: x + y, x, y)

    def sub(self, x, y):
        return self.ops.binary(lambda x, y: x - y, x, y)

    def mul(self, x, y):
        return self.ops.binary(lambda x, y: x * y, x, y)

    def div(self, x, y):
        return self.ops.binary(lambda x, y: x / y, x, y)

    def linear(self, x, n):
        return self.add(self.ops.gemm(x, self.weight(x.shape[-1], n)), self.weight(n))

    def rms_norm(self, x):
        spread = self.ops.mean(self.mul(x, x), -1, keepdims=True)
        root = self.ops.unary("sqrt", self.add(spread, self.ops.constant(1e-5)))
        return self.mul(self.div(x, root), self.weight(WIDTH, low=0.5, high=1.5))

    def layer_norm(self, x):
        centred = self.sub(x, self.ops.mean(x, -1, keepdims=True))
        return self.add(self.rms_norm(centred), self.weight(WIDTH))

    def gelu(self, x):
        number = self.ops.constant
        erf = self.ops.unary("erf", self.div(x, number(math.sqrt(2))))
        return self.mul(self.mul(x, self.add(erf, number(1))), number(0.5))

    def attention(self, x, mask):
        ops, (batch, length, _) = self.ops, x.shape
        apart = batch, length, HEADS, WIDTH // HEADS
        q, k, v = (ops.reshape(self.linear(x, WIDTH), apart) for _ in range(3))
        scores = ops.gemm(q.transpose(0, 2, 1, 3), k.transpose(0, 2, 3, 1))
        weights = ops.softmax(self.add(self.div(scores, ops.constant(math.sqrt(8))), mask))
        context = ops.gemm(weights, v.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3)
        return self.linear(ops.reshape(context, x.shape), WIDTH)

    def bert(self, x, keep):
        ops, (batch, length, _) = self.ops, x.shape
        wide = ops.expand(keep[:, None, None], (batch, 1, length, length))
        mask = self.mul(self.sub(ops.constant(1), wide), ops.constant(-10000))
        x = self.layer_norm(self.add(x, self.weight(POSITIONS, WIDTH)[:length]))
        for _ in range(2):
            x = self.layer_norm(self.add(self.attention(x, mask), x))
            hidden = self.gelu(self.linear(x, 2 * WIDTH))
            x = self.layer_norm(self.add(self.linear(hidden, WIDTH), x))
        return x

    def gated(self, x):
        for _ in range(2):
            normal = self.rms_norm(x)
            gate, up = (self.ops.gemm(normal, self.weight(48, WIDTH).T) for _ in range(2))
            hidden = self.mul(self.mul(gate, self.ops.unary("sigmoid", gate)), up)
            x = self.add(x, self.ops.gemm(hidden, self.weight(WIDTH, 48).T))
        return x

    def conv_norm(self, x, filters, side):
        y = self.ops.conv(x, self.weight(filters, x.shape[1], side, side), padding=side // 2)
        return self.ops.batch_norm(y, *(self.weight(filters, low=0.2, high=1) for _ in range(4)))

    def resnet(self, x):
        for projects in True, False:
            y = self.ops.unary("relu", self.conv_norm(x, 8, 1))
            y = self.conv_norm(self.ops.unary("relu", self.conv_norm(y, 8, 3)), 16, 1)
            x = self.ops.unary("relu", self.add(y, self.conv_norm(x, 16, 1) if projects else x))
        return x


SHAPES = {
    "bert": lambda batch, length: {"x": (batch, length, WIDTH), "keep": (batch, length)},
    "gated": lambda batch, length: {"x": (batch, length, WIDTH)},
    "resnet": lambda batch, _: {"x": (batch, 3, 6, 5)},
}


def build(ck, name, dtype):
    b = ck.builder()
    shapes = SHAPES[name](b.size("batch", 8), b.size("length", 2 * POSITIONS))
    inputs = {key: b.input(key, dtype, shape) for key, shape in shapes.items()}
    b.output("y", getattr(Network(Nodes(b, dtype)), name)(**inputs))
    return b.build()


def inputs_of(name, dtype, batch, length):
    random = np.random.default_rng(batch)
    shapes = SHAPES[name](batch, length)
    inputs = {key: random.normal(size=shape).astype(dtype) for key, shape in shapes.items()}
    if "keep" in inputs:
        inputs["keep"] = (np.arange(length) <= random.integers(length, size=(batch, 1))).astype(
            dtype
        )
    return inputs


def compare(program, name, dtype, batch, length):
    inputs = inputs_of(name, dtype, batch, length)
    exact = {key: each.astype(np.float64) for key, each in inputs.items()}
    want = getattr(Network(Oracle(dtype)), name)(**exact)
    got = program(**inputs)["y"]
    assert got.dtype == dtype
    np.testing.assert_allclose(got, want, rtol=0, atol=TOLERANCES[dtype] * np.abs(want).max())


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", SHAPES)
def test_a_spelled_out_network_matches_numpy(ck, name, dtype):
    program = build(ck, name, dtype)
    for batch, length in (1, 1), (3, 7), (2, POSITIONS):
        compare(program, name, dtype, batch, length)


def test_an_op_that_was_rewritten_away_still_refuses_its_sizes(ck):
    b = ck.builder()
    x = b.input("x", "float32", [b.size("rows", 9), 4])
    b.reshape(x, (8,))
    b.output("y", b.softmax(x))
    program = b.build()
    assert program(x=np.zeros((2, 4), np.float32))["y"][0, 0] == 0.25
    with refused(r"op 0 \(reshape\): x is \[3, 4\]"):
        program(x=np.zeros((3, 4), np.float32))


def test_a_program_without_constants_can_gain_some(ck):
    b = ck.builder()
    ramp = b.map(lambda: fn.index() * 2, shape=[4], dtype="float32")
    b.output("y", b.map(lambda x, y: x + y, b.input("x", "float32", [4]), ramp))
    assert b.build()(x=np.ones(4, np.float32))["y"].tolist() == [1, 3, 5, 7]


def test_clients_share_one_rewritten_program(own_daemon):
    clients = [ckclient.connect(own_daemon.socket) for _ in range(8)]
    with ThreadPoolExecutor(len(clients)) as threads:
        programs = list(threads.map(lambda ck: build(ck, "bert", "float32"), clients))
    assert clients[0].info().devices[0].programs == 1
    for ck, program in zip(clients, programs, strict=True):
        compare(program, "bert", "float32", 2, 5)
        ck.close()
