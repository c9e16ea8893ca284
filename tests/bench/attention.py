#!/usr/bin/env python3
"""Attention, beside PyTorch's fused kernels."""

import arena
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

BACKENDS = {
    "flash2": SDPBackend.FLASH_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}
TARGETS = {
    "long": (1.5, 2),
    "128 tokens": (1, 1.3),
    "decode 1": (1, 1.3),
    "decode 16": (0.95, 1),
}


def on_backend(backend, function):
    def run(**tensors):
        with sdpa_kernel(backend):
            return function(**tensors)

    return run


def peers(function, names=tuple(BACKENDS)):
    return {name: on_backend(BACKENDS[name], function) for name in names}


def plain(group, shape, keys=None, kv_heads=None, causal=False, dtype=torch.float16, **options):
    batch, heads, queries, dim = shape
    kv_shape = batch, kv_heads or heads, keys or queries, dim

    def theirs(q, k, v):
        return scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=bool(kv_heads))

    name = "x".join(map(str, shape)) + f" over {kv_heads}x{keys}" * bool(keys) + " causal" * causal
    shapes = {"q": shape, "k": kv_shape, "v": kv_shape}
    flops = 4 * batch * heads * queries * kv_shape[2] * dim / (2 if causal else 1)
    return arena.Case(
        f"{group}: {name} {str(dtype).removeprefix('torch.')}",
        lambda b, q, k, v: b.attention(q, k, v, causal="top_left" if causal else None),
        peers(theirs, **options),
        {key: arena.randn(*each, dtype=dtype) for key, each in shapes.items()},
        group=group,
        flops=0 if keys else flops,
    )


def encoder(batch, tokens, dim, padded):
    """As BERT has it: q, k and v are views of one matrix, and so is the result."""

    def theirs(x, mask=None):
        q, k, v = x.permute(2, 0, 3, 1, 4)
        result = scaled_dot_product_attention(q, k, v, mask)
        return result.transpose(1, 2).contiguous().transpose(1, 2)  # as it already lies

    def ours(b, x, mask=None):
        q, k, v = (b.permute(x[:, :, i], (0, 2, 1, 3)) for i in range(3))
        return b.attention(q, k, v, mask)

    inputs = {"x": arena.randn(batch, tokens, 3, 12, dim)}
    if padded:
        lengths = torch.randint(tokens // 2, tokens, (batch, 1, 1, 1), device=arena.DEVICE)
        inputs["mask"] = (torch.arange(tokens, device=arena.DEVICE) >= lengths).half() * -10000
    names = [each for each in BACKENDS if each != "flash2" or not (padded and arena.ON_GPU)]
    name = f"encoder: {batch}x12x{tokens}x{dim}" + " padded" * padded
    flops = 4 * batch * 12 * tokens * tokens * dim
    return arena.Case(name, ours, peers(theirs, names), inputs, group="encoder", flops=flops)


def cases(small):
    length = 64 if small else 4096
    for causal in False, True:
        for dtype in torch.float16, torch.bfloat16:
            yield plain("long", (4, 16, length, 128), causal=causal, dtype=dtype, names=["flash2"])
        yield plain("long, any peer", (4, 16, length, 128), causal=causal)
    for batch in 1, 16:
        yield plain("128 tokens", (batch, 12, 128, 64))
    yield plain("decode 1", (1, 32, 1, 128), keys=2 * length, kv_heads=8)
    yield plain("decode 16", (16, 32, 1, 128), keys=length, kv_heads=8)
    for batch in 1, 16:
        for tokens, dim in (128, 64), (128, 32), (32, 64), (512, 64):
            yield encoder(batch, tokens, dim, padded=True)
    yield plain("other", (4, 32, length // 2, 64))
    yield plain("other", (1, 32, length // 4, 128), causal=True)
    yield plain("other", (2, 8, length // 2, 256))
    yield plain("other", (4, 32, 1, 128), keys=length // 4, kv_heads=8)
    yield plain("other", (1, 12, 128, 64), dtype=torch.float32)


if __name__ == "__main__":
    arena.main(cases, TARGETS)
