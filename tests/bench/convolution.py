#!/usr/bin/env python3
"""Convolutions in fp16, beside cuDNN's in benchmark mode and in its faster layout."""

import arena
import deepbench
import torch
from torch.nn import functional

# channels, side; filters, their side; stride
# fmt: off
RESNET_50 = [
    (3, 224, 64, 7, 2),
    (64, 56, 64, 1, 1), (64, 56, 64, 3, 1), (64, 56, 256, 1, 1), (256, 56, 64, 1, 1),
    (256, 56, 128, 1, 1), (128, 56, 128, 3, 2), (128, 28, 512, 1, 1), (256, 56, 512, 1, 2),
    (512, 28, 128, 1, 1), (128, 28, 128, 3, 1),
    (512, 28, 256, 1, 1), (256, 28, 256, 3, 2), (256, 14, 1024, 1, 1), (512, 28, 1024, 1, 2),
    (1024, 14, 256, 1, 1), (256, 14, 256, 3, 1),
    (1024, 14, 512, 1, 1), (512, 14, 512, 3, 2), (512, 7, 2048, 1, 1), (1024, 14, 2048, 1, 2),
    (2048, 7, 512, 1, 1), (512, 7, 512, 3, 1),
]
# Of MobileNetV2 and ConvNeXt-T: channels, side; the window's side; stride
DEPTHWISE = [
    (32, 112, 3, 1), (96, 112, 3, 2), (144, 56, 3, 1), (192, 28, 3, 1), (576, 14, 3, 1),
    (96, 56, 7, 1), (192, 28, 7, 1), (384, 14, 7, 1), (768, 7, 7, 1),
]
RESNEXT = [(128, 56), (256, 28), (512, 14), (1024, 7)]  # channels, in 32 groups; side
# Of U-Net, a pose estimator and a generator: channels, side; filters, their side; padding
UPSAMPLING = [
    (512, 32, 256, 2, 0), (128, 128, 64, 2, 0), (256, 32, 256, 4, 1), (256, 64, 128, 3, 1),
]
# fmt: on


def channels_last(*shape):
    n, channels, height, width = shape
    return arena.randn(n, height, width, channels).permute(0, 3, 1, 2)


def channels_first(tensor):
    """The same memory as another random tensor, so that a peer pays for no conversion."""
    return tensor.permute(0, 2, 3, 1).reshape(-1).view(tensor.shape)


def case(group, sizes, groups=1, fused=False):
    n, channels, height, width, filters, rows, cols, padding, stride = sizes
    options = {"stride": stride, "padding": padding, "groups": groups}

    def ours(b, x, w, bias=None):
        return b.conv(x, w, bias, **options, activation="relu" if fused else None)

    def eager(x, w, bias=None):
        result = functional.conv2d(x, w, bias, **options)
        return result.relu_() if fused else result

    peers = {
        "nhwc": eager,
        "nchw": lambda x, w, bias=None: eager(channels_first(x), channels_first(w), bias),
    }
    constants = {"w": channels_last(filters, channels // groups, rows, cols)}
    if fused:
        constants["bias"] = arena.randn(filters)
        peers["fused"] = lambda x, w, bias: torch.cudnn_convolution_relu(
            x, w, bias, (stride, stride), (padding, padding), (1, 1), groups
        )
    places = ((height + 2 * padding - rows) // stride + 1) * (
        (width + 2 * padding - cols) // stride + 1
    )
    return arena.Case(
        f"{n}x{channels}x{height}x{width} to {filters}, {rows}x{cols}/{stride}",
        ours,
        peers,
        {"x": channels_last(n, channels, height, width)},
        constants,
        group,
        flops=2 * n * places * constants["w"].numel(),
    )


def square(n, channels, side, filters, window, stride):
    return n, channels, side, side, filters, window, window, window // 2, stride


def transposed(n, channels, side, filters, window, padding):
    options = {"stride": 2, "padding": padding, "output_padding": window % 2}

    def eager(x, w):
        return functional.conv_transpose2d(x, w, **options)

    return arena.Case(
        f"{n}x{channels}x{side}x{side} to {filters}, {window}x{window}*2",
        lambda b, x, w: b.conv(x, w, **options, transposed=True),
        {"nhwc": eager, "nchw": lambda x, w: eager(channels_first(x), channels_first(w))},
        {"x": channels_last(n, channels, side, side)},
        {"w": channels_last(channels, filters, window, window)},
        "transposed",
        flops=2 * n * side * side * channels * filters * window * window,
    )


def pools(n):
    """Those of ResNet-50."""
    yield arena.Case(
        f"{n}x64x112x112, max of 3x3/2",
        lambda b, x: b.max_pool(x, 3, 2, 1),
        {"nhwc": lambda x: functional.max_pool2d(x, 3, 2, 1)},
        {"x": channels_last(n, 64, 112, 112)},
        group="pool",
    )
    yield arena.Case(
        f"{n}x2048x7x7, global average",
        lambda b, x: b.avg_pool(x),
        {"nhwc": lambda x: functional.adaptive_avg_pool2d(x, 1)},
        {"x": channels_last(n, 2048, 7, 7)},
        group="pool",
    )


def cases(small):
    batches, some = ([1], slice(2, None, 40)) if small else ([1, 32], slice(None))
    for sizes in deepbench.CONVOLUTIONS[some]:
        yield case("deepbench", sizes)
    for n in batches:
        yield from pools(n)
        for layer in RESNET_50[some]:
            yield case("resnet", square(n, *layer), fused=True)
        for channels, side, window, stride in DEPTHWISE[some]:
            yield case("depthwise", square(n, channels, side, channels, window, stride), channels)
        for channels, side in RESNEXT[some]:
            yield case("grouped", square(n, channels, side, channels, 3, 1), 32)
        for layer in UPSAMPLING[some]:
            yield transposed(n, *layer)


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    arena.main(cases, {"deepbench": (1, 1.5), "resnet": (1.3, 2), "depthwise": (1.2, 2)})
