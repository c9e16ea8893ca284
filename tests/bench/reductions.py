#!/usr/bin/env python3
"""The reductions and scans of inference, beside PyTorch's. CUB is in primitives/."""

import arena
import torch


def cases(small):
    vocabulary, width = (1000, 16) if small else (128256, 768)
    shapes = [
        ("argmax", (1, vocabulary), 1, torch.float32),
        ("argmax", (16, vocabulary), 1, torch.bfloat16),
        ("cumsum", (16, vocabulary), 1, torch.float32),
        ("cumsum", (4 * width, width), 0, torch.float32),
        ("mean", (16, 128, width), 1, torch.float16),
        ("sum", (8 * width, width), 0, torch.float32),
        ("sum", (8 * width, width), 1, torch.float32),
    ]
    for name, shape, axis, dtype in shapes:
        yield arena.Case(
            f"{name} {shape} along {axis}",
            lambda b, x, name=name, axis=axis: getattr(b, name)(x, axis),
            {"eager": lambda x, name=name, axis=axis: getattr(torch, name)(x, axis)},
            {"x": arena.randn(*shape, dtype=dtype)},
            tolerance=0 if name == "argmax" else None,
        )


if __name__ == "__main__":
    arena.main(cases)
