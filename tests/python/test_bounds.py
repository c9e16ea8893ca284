"""Zero strides and empty axes let tiny buffers describe work that must be refused, or skipped."""

import numpy as np
import pytest
from support import Daemon, refused

import ckclient


@pytest.fixture
def unlimited():
    with Daemon(None, "--cpu-run-cost", "none") as lax, ckclient.connect(lax.socket) as ck:
        yield ck


def run(ck, build):
    """`build` is given a builder, and a function that makes a tensor of any shape from nothing."""
    b = ck.builder()
    arrays = {}

    def hollow(*shape, dtype="float32"):
        name = f"x{len(arrays)}"
        arrays[name] = np.zeros([min(length, 1) for length in shape], dtype)
        return b.expand(b.input(name, dtype, arrays[name].shape), shape)

    b.output("y", build(b, hollow))
    return b.build()(**arrays)["y"]


def packed(b, hollow):
    keys, offsets = hollow(1, 1, 2**24, 8), hollow(2**24, dtype="int32")
    return b.attention(hollow(1, 1, 1, 8), keys, keys, q_offsets=offsets, kv_offsets=offsets)


def narrow(b, hollow):
    keys = hollow(1, 1, 2**22, 1)
    return b.attention(hollow(2**20, 1, 1, 1), keys, keys)


@pytest.mark.parametrize(
    ("build", "says"),
    [
        (
            lambda b, hollow: b.conv(hollow(1, 0, 2**28, 2**28), hollow(1, 0, 2**28, 2**28)),
            r"each filter of w is \[0, 268435456, 268435456\]; it may have at most 16777216",
        ),
        (lambda b, hollow: b.conv(hollow(1, 2**36, 1), hollow(1, 2**36, 1)), "each filter of w"),
        (
            lambda b, hollow: b.max_pool(hollow(1, 1, 2**36, 1, 1)),
            "the window .* at most 268435456",
        ),
        (lambda b, hollow: b.max_pool(hollow(1, 1, 2**27, 2**27, 0)), "the window"),
        (packed, "the run costs"),
        (narrow, "the run costs"),
    ],
)
def test_endless_work_is_refused(ck, build, says):
    with refused(says, "CK_ERR_LIMIT"):
        run(ck, build)


def test_segments_of_nothing_are_skipped(unlimited):
    ck = unlimited
    got = run(ck, lambda b, hollow: b.segmented_reduce(hollow(1, 0), hollow(2**44, dtype="int32")))
    assert got.shape == (2**44 - 1, 0)


def test_working_memory_is_bounded(unlimited):
    with refused("needs 1048576 MiB of working memory", "CK_ERR_NO_MEMORY"):
        run(unlimited, lambda b, hollow: b.nth_element(hollow(2**35), 2**34)[0])
