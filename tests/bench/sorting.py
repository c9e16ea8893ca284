#!/usr/bin/env python3
"""Top-k, sorts of rows, medians and searches, beside PyTorch's."""

import arena
import torch


def top_k(rows, length, k, group, dtype=torch.float32):
    def stable(x):
        return [each[:, :k].contiguous() for each in x.sort(stable=True, descending=True)]

    return arena.Case(
        f"top-{k} of {rows} x {length} {str(dtype).removeprefix('torch.')}",
        lambda b, x: b.topk(x, k),
        {"eager": lambda x: torch.topk(x, k)},
        {"x": arena.randn(rows, length, dtype=dtype)},
        group=group,
        reference=stable,
        tolerance=0,
    )


def cases(small):
    vocabulary, total = (5000, 1 << 13) if small else (128256, 1 << 22)
    yield top_k(16, vocabulary, 50, "top-50")
    yield top_k(1, vocabulary, 50, "other top-k", torch.bfloat16)
    yield top_k(total // 512, 64, 8, "other top-k")
    for length in 32, 256, 1000, 4096, total // 32, total:
        yield arena.Case(
            f"sort {total // length} x {length}, with indices",
            lambda b, x: b.sort(x, return_indices=True),
            {"eager": lambda x: torch.sort(x, stable=True)},
            {"x": arena.randn(total // length, length, dtype=torch.float32)},
            group="sort",
            tolerance=0,
        )
    yield arena.Case(
        f"median of 16 x {vocabulary}",
        lambda b, x: b.nth_element(x, vocabulary // 2)[0],
        {"eager": lambda x: torch.kthvalue(x, vocabulary // 2 + 1, keepdim=True).values},
        {"x": arena.randn(16, vocabulary, dtype=torch.float32)},
        group="nth",
        tolerance=0,
    )
    keys, sought = (arena.randn(total // 4, dtype=torch.float32) for _ in range(2))
    yield arena.Case(
        f"search {total // 4} among as many",
        lambda b, keys, x: b.searchsorted(keys, x),
        {"eager": lambda keys, x: torch.searchsorted(keys, x)},
        {"keys": keys.sort().values, "x": sought},
        group="search",
    )


if __name__ == "__main__":
    arena.main(cases, {"top-50": (2, 5)})
