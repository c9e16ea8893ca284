"""Plans with the time of each step."""

import operator
import threading

import numpy as np
import pytest
from support import Daemon, check, refused, whole

import ckclient

X, UP, DOWN, BIAS = whole(4, 16), whole(16, 16), whole(16, 16, seed=1), whole(16)


def block(ck):
    """Its second product adds to a residual that nothing else needs, so it can work in place."""
    b = ck.builder()
    x = b.input("x", "float32", [b.size("rows", 8), 16])
    hidden = b.map(operator.add, b.gemm(x, UP), BIAS)
    total = b.map(operator.add, b.gemm(b.gemm(x, DOWN, activation="relu"), DOWN), hidden)
    b.output("y", b.gemm(total, UP))
    return b.build()


BLOCK = (np.maximum(X @ DOWN, 0) @ DOWN + X @ UP + BIAS) @ UP


def check_block(ck, kernel):
    run = block(ck).bind(x=ck.array(X))
    plan = run.explain()
    check(run.outputs["y"], BLOCK)  # the timed run was the last
    products = [each for each in plan.steps if each.op == "gemm"]
    assert sorted(word for each in products for word in each.fused.split()) == [
        "bias",
        "relu",
        "residual",
    ]
    assert len({each.origin for each in products}) == 4
    for each in products:
        assert kernel in each.kernel
        assert each.is_replayed
        assert each.operands[1].memory == "constant"
        assert (each.results[0].type, each.results[0].shape) == ("f32", (4, 16))
    assert [each.origin for each in plan.steps if each.op == "copy"] == [None, None]
    assert len(str(plan).splitlines()) == len(plan.steps) + 2


def test_a_plan_shows_what_was_fused(ck):
    check_block(ck, "cpu_sgemm")


def test_a_plan_on_the_emulator():
    with Daemon("gfx1100") as daemon, ckclient.connect(daemon.socket) as ck:
        check_block(ck, "gemm")


@pytest.mark.parametrize("memory", ["shared", "device"])
def test_arrays_are_copied_to_the_memory(ck, memory):
    assert block(ck).explain(memory, x=X).steps[0].operands[0].memory == memory


@pytest.mark.parametrize(("order", "copies"), [((0, 2, 3, 1), 0), ((0, 3, 2, 1), 1)])
def test_a_result_goes_straight_to_an_output_that_lies_alike(ck, order, copies):
    images = whole(2, 32, 32, 16)
    b = ck.builder()
    negated = b.map(operator.neg, b.permute(b.input("x", "float32", images.shape), (0, 3, 1, 2)))
    pooled = b.max_pool(negated, 1)
    b.output("y", b.permute(pooled, order))
    b.output("flat", b.reshape(b.map(abs, b.permute(negated, (0, 2, 3, 1))), [-1]))
    run = b.build().bind("device", x=ck.array(images, memory="device"))
    assert [each.op for each in run.explain().steps].count("copy") == copies
    check(run.outputs["y"].numpy(), -images.transpose(0, 3, 1, 2).transpose(order))
    check(run.outputs["flat"].numpy(), abs(images).ravel())


def test_a_run_that_fails_has_no_plan(ck):
    b = ck.builder()
    b.output("y", b.take(UP, b.input("at", "int64", [1]), axis=0))
    program = b.build()
    with refused("gather", "CK_ERR_RANGE"):
        program.explain(at=np.array([16]))
    assert "gather" in [each.op for each in program.explain(at=np.array([15])).steps]


def test_others_are_served_meanwhile(daemon, ck):
    wrong, is_over = [], threading.Event()

    def bystander(priority):
        with ckclient.connect(daemon.socket) as other:
            other.set_policy(priority)
            program = block(other)
            while not is_over.is_set():
                wrong.append(not np.array_equal(program(x=X)["y"], BLOCK))

    threads = [threading.Thread(target=bystander, args=[p]) for p in ("normal", "background")]
    for each in threads:
        each.start()
    try:
        while len(wrong) < 100:
            check_block(ck, "cpu_sgemm")
    finally:
        is_over.set()
        for each in threads:
            each.join()
    assert not any(wrong)
