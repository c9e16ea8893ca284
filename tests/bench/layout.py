#!/usr/bin/env python3
"""Transposes and concatenations, beside PyTorch's."""

import arena
import torch


def cases(small):
    side = 64 if small else 4096
    for dtype in torch.bfloat16, torch.float32:
        name = f"{side} x {side} {str(dtype).removeprefix('torch.')}"
        yield arena.Case(
            f"transpose {name}",
            lambda b, x: x.T,
            {"eager": lambda x: x.T.contiguous()},
            {"x": arena.randn(side, side, dtype=dtype)},
            tolerance=0,
        )
        yield arena.Case(
            f"concat {name}",
            lambda b, x, y: b.concat([x, y], 1),
            {"eager": lambda x, y: torch.cat([x, y], 1)},
            {key: arena.randn(side, side // 2, dtype=dtype) for key in "xy"},
            tolerance=0,
        )


if __name__ == "__main__":
    arena.main(cases)
