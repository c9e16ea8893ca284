#!/usr/bin/env python3
"""Maps, softmax, norms, gather and pad: on 256 MB beside a copy, and small ones beside PyTorch."""

import arena
import torch
import torch.nn.functional as F

from ckclient import fn

F16, BF16, F32 = torch.float16, torch.bfloat16, torch.float32
BANDWIDTH, MOVES, LATENCY, VOCABULARY = "bandwidth", "moves", "latency", "vocabulary"


def _name(dtype):
    return {F16: "f16", BF16: "bf16", F32: "f32"}[dtype]


def _layer_norm(x, scale, bias, residual=None):
    return F.layer_norm(x if residual is None else x + residual, scale.shape, scale, bias)


def _rms_norm(x, scale):
    return F.rms_norm(x, scale.shape, scale, 1e-5)


def _gate(a, c):
    return fn.silu(a) * c


def _ops(elements):
    """Each is (name, type, shape, ours, PyTorch's, inputs, the length of each constant)."""

    def rows(length):
        return max(elements // length, 1), length

    for dtype, length in (
        (BF16, 128),
        (BF16, 4096),
        (BF16, 32768),
        (F16, 50257),
        (F32, 1024),
        (F32, 128256),
    ):
        yield (
            "softmax",
            dtype,
            rows(length),
            lambda b, x: b.softmax(x),
            lambda x: x.softmax(-1),
            ["x"],
            {},
        )
    for dtype, length in (F16, 768), (BF16, 8192), (F32, 4096):
        weights = {"scale": length, "bias": length}
        yield (
            "layer norm",
            dtype,
            rows(length),
            lambda b, **t: b.layer_norm(**t),
            _layer_norm,
            ["x"],
            weights,
        )
    weights = {"scale": 1024, "bias": 1024}
    yield (
        "add, layer norm",
        F16,
        rows(1024),
        lambda b, **t: b.layer_norm(**t),
        _layer_norm,
        ["x", "residual"],
        weights,
    )
    for length in 128, 4096:
        yield (
            "RMS norm",
            BF16,
            rows(length),
            lambda b, **t: b.rms_norm(**t),
            _rms_norm,
            ["x"],
            {"scale": length},
        )
    yield (
        "group norm, SiLU",
        F16,
        (max(elements // (256 * 4096), 1), 256, 64, 64),
        lambda b, **t: b.group_norm(groups=32, activation="silu", **t),
        lambda x, scale, bias: F.silu(F.group_norm(x, 32, scale, bias)),
        ["x"],
        {"scale": 256, "bias": 256},
    )
    yield (
        "batch norm",
        F16,
        (max(elements // (256 * 3136), 1), 256, 56, 56),
        lambda b, x, mean, scale: b.batch_norm(x, mean, b.map(abs, scale), scale),
        lambda x, mean, scale: F.batch_norm(x, mean, scale.abs(), scale),
        ["x"],
        {"mean": 256, "scale": 256},
    )
    flat = rows(4096)
    yield "GELU", BF16, flat, lambda b, x: b.map(fn.gelu, x), lambda x: F.gelu(x), ["x"], {}
    yield (
        "gate",
        BF16,
        flat,
        lambda b, x, y: b.map(_gate, x, y),
        lambda x, y: F.silu(x) * y,
        ["x", "y"],
        {},
    )
    yield (
        "add a row",
        F32,
        flat,
        lambda b, x, y: b.map(lambda a, c: a + c, x, y),
        lambda x, y: x + y,
        ["x"],
        {"y": 4096},
    )
    yield "cast to f16", F32, flat, lambda b, x: b.cast(x, "float16"), lambda x: x.half(), ["x"], {}
    yield (
        "cast to f32",
        BF16,
        flat,
        lambda b, x: b.cast(x, "float32"),
        lambda x: x.float(),
        ["x"],
        {},
    )


def _permuted(order):
    return lambda b, x: b.permute(x, order), lambda x: x.permute(order).contiguous()


def _moves(elements):
    flat, heads = (max(elements // 8192, 2), 8192), (max(elements // (512 * 2048), 1), 512, 16, 128)
    images = max(elements // (64 * 56 * 56), 1), 64, 56, 56
    picks = torch.randperm(flat[0])
    on_device = picks.to(arena.DEVICE)
    for name, shape, ours, theirs in [
        ("transpose", flat, lambda b, x: x.T, lambda x: x.T.contiguous()),
        (
            "transpose",
            (flat[0] // 128 * 128 or 2, 8192),
            lambda b, x: x.T,
            lambda x: x.T.contiguous(),
        ),
        *(
            (name, shape, *_permuted(order))
            for channels, side in ((3, 224), (64, 56), (2048, 7))
            for count in [max(elements // (channels * side * side), 1)]
            for name, shape, order in (
                ("channels to last", (count, channels, side, side), (0, 2, 3, 1)),
                ("channels to first", (count, side, side, channels), (0, 3, 1, 2)),
            )
        ),
        (
            "swap heads",
            heads,
            lambda b, x: b.permute(x, (0, 2, 1, 3)),
            lambda x: x.transpose(1, 2).contiguous(),
        ),
        ("slice", flat, lambda b, x: x[:, 64:-64], lambda x: x[:, 64:-64].contiguous()),
        ("gather rows", flat, lambda b, x: b.take(x, picks.numpy()), lambda x: x[on_device]),
        (
            "pad images",
            images,
            lambda b, x: b.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]),
            lambda x: F.pad(x, (1, 1, 1, 1)),
        ),
    ]:
        yield name, BF16, shape, ours, theirs, ["x"], {}
    yield (
        "add a transpose",
        BF16,
        (8192, 8192) if elements > 1 << 26 else (256, 256),
        lambda b, x, y: b.map(lambda a, c: a + c, x, y.T),
        lambda x, y: x + y.T,
        ["x", "y"],
        {},
    )
    yield (
        "concat",
        BF16,
        flat,
        lambda b, x, y: b.concat([x, y], 1),
        lambda x, y: torch.cat([x, y], 1),
        ["x", "y"],
        {},
    )


def _strided_rows(elements):
    shape = max(elements // (256 * 4096), 1), 64, 64, 256
    yield (
        "softmax down columns",
        F16,
        shape,
        lambda b, x: b.softmax(x, 2),
        lambda x: x.softmax(2),
        ["x"],
        {},
    )
    yield (
        "group norm, channels last",
        F16,
        shape,
        lambda b, x: b.permute(b.group_norm(b.permute(x, (0, 3, 1, 2)), 32), (0, 2, 3, 1)),
        lambda x: F.group_norm(x.permute(0, 3, 1, 2), 32).permute(0, 2, 3, 1).contiguous(),
        ["x"],
        {},
    )


def _beside_copy(group, op, small):
    """The peers move as many bytes and no more, so the ratio is a share of copy bandwidth."""
    name, dtype, shape, ours, theirs, inputs, constants = op
    if dtype == F32 and not small:
        shape = (shape[0] // 2, *shape[1:])
    inputs = {each: arena.randn(*shape, dtype=dtype) for each in inputs}
    constants = {each: arena.randn(length, dtype=dtype) for each, length in constants.items()}
    moved = sum(each.nbytes for each in inputs.values()) + theirs(**inputs, **constants).nbytes
    source = arena.randn(moved // 8, dtype=F32)
    return arena.Case(
        f"{name} {'x'.join(map(str, shape))} {_name(dtype)}",
        ours,
        # The driver's copy is a fifth slower at some sizes, where a kernel is not.
        {"copy": lambda **_: source.clone(), "negate": lambda **_: -source},
        inputs,
        constants,
        group,
        reference=theirs,
    )


def _latencies(small):
    for count in 128, 128 if small else 2048:
        yield arena.Case(
            f"add, layer norm {count}x768 f16",
            lambda b, **t: b.layer_norm(**t),
            {"eager": _layer_norm},
            {each: arena.randn(count, 768) for each in ("x", "residual")},
            {each: arena.randn(768) for each in ("scale", "bias")},
            LATENCY,
        )
    for count, length in (1, 2048), (16, 4096):
        yield arena.Case(
            f"RMS norm {count}x{length} bf16",
            lambda b, **t: b.rms_norm(**t),
            {"eager": _rms_norm},
            {"x": arena.randn(count, length, dtype=BF16)},
            {"scale": arena.randn(length, dtype=BF16)},
            LATENCY,
        )
    yield arena.Case(
        "gate 16x14336 bf16",
        lambda b, x, y: b.map(_gate, x, y),
        {"eager": lambda x, y: F.silu(x) * y},
        {each: arena.randn(16, 14336, dtype=BF16) for each in "xy"},
        group=LATENCY,
    )


def cases(small):
    for dtype in F32, BF16:
        yield arena.Case(
            f"softmax 16x128256 {_name(dtype)}",
            lambda b, x: b.softmax(x),
            {"eager": lambda x: x.softmax(-1)},
            {"x": arena.randn(2 if small else 16, 128256, dtype=dtype)},
            group=VOCABULARY,
        )
    yield from _latencies(small)
    elements = 1 << 16 if small else 128_000_000  # of two bytes
    yield from (_beside_copy(BANDWIDTH, op, small) for op in _ops(elements))
    yield from (_beside_copy(BANDWIDTH, op, small) for op in _strided_rows(elements))
    yield from (_beside_copy(MOVES, op, small) for op in _moves(elements))


if __name__ == "__main__":
    arena.main(cases, {BANDWIDTH: (0.8, 0.93), VOCABULARY: (2, 5)})
