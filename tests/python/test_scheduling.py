"""Policies, and that work which is cut into slices gives the same results."""

import numpy as np
import pytest

import ckclient

rng = np.random.default_rng(6)


def whole(*shape, dtype="float32"):
    """Small integers, whose sums are exact in any order."""
    return rng.integers(-3, 4, shape).astype(dtype)


def counting(ck):
    builder = ck.builder()
    x = builder.input("x", "float32", [4])
    builder.output("y", builder.cumsum(x))
    return builder.build().bind(x=ck.array(np.ones(4, "float32")))


def status_of(call, *args):
    with pytest.raises(ckclient.Error) as caught:
        call(*args)
    return caught.value.status


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"priority": "urgent"}, "priority is 'urgent'"),
        ({"deadline": 0}, "deadline is 0"),
        ({"deadline": float("nan")}, "deadline is nan"),
        ({"full_timeout": -1}, "full_timeout is -1"),
    ],
)
def test_bad_policies_are_refused(ck, arguments, says):
    with pytest.raises(ckclient.Error, match=says):
        ck.set_policy(**arguments)


def test_a_block_overrides_the_client_s_policy(own_daemon):
    with ckclient.connect(own_daemon.socket) as ck:
        runs = [counting(ck) for _ in range(4)]
        ck.set_policy(deadline=1e-6)
        with own_daemon.stopped():
            with ckclient.policy("interactive"):
                with ckclient.policy(deadline=1e-6):
                    inner = runs[0].submit()
                outer, cancelled = runs[1].submit(), runs[2].submit()
            default = runs[3].submit()
            ck.cancel(cancelled)
        assert status_of(runs[0].wait, inner) == "CK_ERR_DEADLINE"
        assert runs[1].wait(outer)["y"].tolist() == [1, 2, 3, 4]
        assert status_of(runs[2].wait, cancelled) == "CK_ERR_CANCELLED"
        assert status_of(runs[3].wait, default) == "CK_ERR_DEADLINE"


def test_a_full_ring_pushes_back(own_daemon):
    with ckclient.connect(own_daemon.socket) as ck:
        run = counting(ck)
        ck.set_policy(full_timeout=0)
        with own_daemon.stopped():
            tickets = [run.submit() for _ in range(256)]
            assert status_of(run.submit) == "CK_ERR_TIMEOUT"
            ck.cancel()
        assert {status_of(run.wait, each) for each in tickets} == {"CK_ERR_CANCELLED"}


def products():
    a, b = whole(300, 200), whole(200, 700)
    c, bias, extra = whole(300, 700), whole(700), whole(300, 1)
    yield "terms", (a, b, c), {"beta": 2, "bias": bias}, a @ b + 2 * c + bias
    yield "an extra", (a, b), {"extras": [("multiply", extra)]}, a @ b * extra
    yield "transposed", (a.T.copy().T, b.T.copy().T), {}, a @ b
    rows, columns = whole(300, 1), whole(1, 700)
    yield "scales", (a, b), {"a_scale": rows, "b_scale": columns}, (a * rows) @ (b * columns)
    for down, across in (128, 64), (100, 128), (128, 350), (100, 350):
        a_scale, b_scale = whole(-(-300 // down), 2), whole(2, -(-700 // across))
        scaled_a = a * a_scale.repeat(down, 0)[:300].repeat(100, 1)
        scaled_b = b * b_scale.repeat(across, 1)[:, :700].repeat(100, 0)
        blocks = {"a_block": (down, 100), "b_block": (100, across)}
        options = {"a_scale": a_scale, "b_scale": b_scale, **blocks}
        yield f"blocks of {down} and {across}", (a, b), options, scaled_a @ scaled_b
    many, one = whole(9, 150, 200), whole(9, 200, 300)
    yield "layers", (many, one), {}, many @ one


@pytest.mark.parametrize(
    ("operands", "options", "expected"),
    [pytest.param(*rest, id=name) for name, *rest in products()],
)
def test_sliced_products(ck, operands, options, expected):
    ck.set_policy("background")
    np.testing.assert_array_equal(ck.gemm(*operands, **options), expected)


def test_other_sliced_ops(ck):
    ck.set_policy("background")
    x, picks = whole(3, 700, 600), rng.integers(0, 700, 900)
    np.testing.assert_array_equal(ck.copy(x.T), x.T)
    np.testing.assert_array_equal(ck.sum(x, axis=1), x.sum(1))
    np.testing.assert_array_equal(ck.cumsum(x, axis=1), x.cumsum(1))
    np.testing.assert_array_equal(ck.sort(x), np.sort(x))
    np.testing.assert_array_equal(ck.take(x, picks, axis=1), x.take(picks, 1))
    picks[-1] = 700
    assert status_of(ck.take, x, picks, 1) == "CK_ERR_RANGE"


def test_a_sliced_batch_of_programs(own_daemon):
    with ckclient.connect(own_daemon.socket) as ck:
        up, down = whole(96, 600), whole(600, 96)
        builder = ck.builder()
        x = builder.input("x", "float32", [builder.size("rows", 512), 96])
        hidden = builder.gemm(x, up, activation="relu")
        builder.output("y", builder.cumsum(builder.gemm(hidden, down, x, beta=1), axis=1))
        program = builder.build()
        inputs = [whole(rows, 96) for rows in (200, 1, 333)]
        runs = [program.bind(x=ck.array(each)) for each in inputs]
        ck.set_policy("background")
        before = ck.info().devices[0].batches
        with own_daemon.stopped():
            tickets = [run.submit() for run in runs]
        for run, ticket, each in zip(runs, tickets, inputs, strict=True):
            expected = (np.maximum(each @ up, 0) @ down + each).cumsum(1)
            np.testing.assert_array_equal(run.wait(ticket)["y"], expected)
        assert ck.info().devices[0].batches == before + 1
