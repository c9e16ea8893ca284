"""Runs of several clients share one batch, and each gets what it would have got op by op."""

import contextlib
import os
import random

import ml_dtypes as ml
import numpy as np
import pytest
from support import BUILD, Daemon, check, eventually, refused, whole

import ckclient
from ckclient import fn

WIDTH, HEADS, WORDS = 32, 2, 50


@pytest.fixture(scope="module", params=[None, "sm_90a"], ids=["cpu", "simt"])
def server(request):
    if request.param and not (BUILD / "lib/ckd/ckd-simt.so").exists():
        pytest.skip("the emulator was not built")
    with Daemon(request.param) as running:
        yield running


def normal(*shape, seed=0):
    values = np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)
    return values / np.float32(np.sqrt(shape[0]) if seed == 0 else 1)


def add(o, x, y):
    return o.map(lambda a, b: a + b, x, y)


def encoder(o, ids, mask):
    batch, length = ids.shape
    x = add(o, o.take(normal(WORDS, WIDTH), ids), o.slice(normal(64, WIDTH), 0, 0, length))
    hidden = o.reshape(o.map(lambda kept: kept != 0, mask), (batch, 1, 1, length))
    for _ in range(2):
        q, k, v = (
            o.permute(o.reshape(o.gemm(x, w), (batch, length, HEADS, WIDTH // HEADS)), (0, 2, 1, 3))
            for w in normal(3, WIDTH, WIDTH) / 4
        )
        mixed = o.permute(o.attention(q, k, v, hidden), (0, 2, 1, 3))
        mixed = o.gemm(o.reshape(mixed, (batch, length, WIDTH)), normal(WIDTH, WIDTH))
        x = o.layer_norm(add(o, x, mixed), normal(WIDTH, seed=1), normal(WIDTH, seed=2))
    pooled = o.gemm(o.mean(x, 1), normal(WIDTH, 8), activation="tanh")
    return x, o.softmax(pooled), o.slice(x, 1, length - 1, 1)


def sentences(batch, length, seed):
    draw = np.random.default_rng(seed)
    mask = np.arange(length) < draw.integers(1, length + 1, (batch, 1))
    return {"ids": draw.integers(0, WORDS, (batch, length)), "mask": mask.astype(np.int64)}


def classifier(o, x):
    x = o.conv(x, normal(8, 3, 3, 3), padding=1)
    x = o.max_pool(o.map(fn.relu, x), 2)
    x = o.concat([x, o.map(lambda a, b: fn.relu(a + b), x, o.conv(x, normal(8, 8, 1, 1)))], 1)
    return o.gemm(o.reshape(o.avg_pool(x), (x.shape[0], 16)), normal(16, 5)), x


def build(ck, model, shapes, example, **options):
    """In `shapes`, a string is a named size."""
    b = ck.builder(**options)
    sizes = {}
    for each in (each for shape in shapes.values() for each in shape if isinstance(each, str)):
        sizes[each] = sizes[each] if each in sizes else b.size(each, 64)
    inputs = {
        name: b.input(name, example[name].dtype, [sizes.get(each, each) for each in shape])
        for name, shape in shapes.items()
    }
    for index, result in enumerate(model(b, **inputs)):
        b.output(f"y{index}", result)
    return b.build()


def shared(ck, array):
    made = ck.zeros(array.shape, array.dtype)
    made[...] = array
    return made


@contextlib.contextmanager
def bound_runs(server, model, shapes, requests, **options):
    """A client for each request, whose program has run once, so that its constants are there."""
    with contextlib.ExitStack() as stack:
        runs = []
        for inputs in requests:
            ck = stack.enter_context(ckclient.connect(server.socket))
            program = build(ck, model, shapes, inputs, **options)
            runs.append(program.bind(**{name: shared(ck, x) for name, x in inputs.items()}))
        runs[0]()
        yield runs, lambda: ck.info().devices[0].batches


def submit_together(server, runs):
    with server.stopped():
        return [run.submit() for run in runs]


def check_run(ck, model, run, inputs):
    for got, want in zip(run.outputs.values(), model(ck, **inputs), strict=True):
        scale = max(1, np.abs(np.nan_to_num(want)).max(initial=0))
        np.testing.assert_allclose(got, want, atol=2e-4 * scale, strict=True)


def check_together(ck, server, model, shapes, requests, rounds=1):
    """Returns the fewest batches that a round took."""
    counts = []
    with bound_runs(server, model, shapes, requests) as (runs, batches):
        for _ in range(rounds):
            for output in (output for run in runs for output in run.outputs.values()):
                output[...] = 77
            before = batches()
            for run, ticket in zip(runs, submit_together(server, runs), strict=True):
                run.wait(ticket)
            counts.append(batches() - before)
            for run, inputs in zip(runs, requests, strict=True):
                check_run(ck, model, run, inputs)
    return min(counts)


TOKENS = {"ids": ("batch", "length"), "mask": ("batch", "length")}


@pytest.mark.parametrize(
    "sizes", [[(1, 5), (2, 17), (1, 1), (3, 8)], [(1, 9)] * 4], ids=["ragged", "uniform"]
)
def test_an_encoder_batches(ck, server, sizes):
    requests = [sentences(*each, seed) for seed, each in enumerate(sizes)]
    # Enough rounds for its launches to be recorded, and to become a graph.
    assert check_together(ck, server, encoder, TOKENS, requests, rounds=14) < len(requests)


def test_images_batch_if_their_sides_match(ck, server):
    sides = [(1, 8), (2, 8), (1, 6), (0, 8), (3, 8)]
    requests = [{"x": normal(n, 3, side, side, seed=i + 1)} for i, (n, side) in enumerate(sides)]
    shapes = {"x": ("batch", 3, "side", "side")}
    assert 2 <= check_together(ck, server, classifier, shapes, requests, rounds=4) < len(requests)


def test_a_neighbour_full_of_nan_does_no_harm(ck, server):
    def block(o, x):
        heads = o.reshape(o.gemm(x, normal(WIDTH, WIDTH)), (1, 1, x.shape[0], WIDTH))
        return (o.layer_norm(o.attention(heads, heads, heads)),)

    requests = [{"x": normal(rows, WIDTH, seed=1)} for rows in (3, 20, 7)]
    requests[1]["x"][:] = np.nan
    assert check_together(ck, server, block, {"x": ("rows", WIDTH)}, requests, rounds=4) < 3


def test_a_bad_index_fails_only_its_own_run(ck, server):
    requests = [sentences(1, length, length) for length in (4, 6, 9)]
    requests[1]["ids"][0, 2] = WORDS
    with bound_runs(server, encoder, TOKENS, requests) as (runs, _):
        tickets = submit_together(server, runs)
        with refused("gather.*outside", "CK_ERR_RANGE"):
            runs[1].wait(tickets[1])
        for index in (0, 2):
            runs[index].wait(tickets[index])
            check_run(ck, encoder, runs[index], requests[index])


def test_a_reproducible_program_keeps_its_bits(server):
    requests = [sentences(1, length, length) for length in (33, 6, 40)]
    with bound_runs(server, encoder, TOKENS, requests, reproducible=True) as (runs, _):
        alone = runs[0].outputs["y0"].copy()
        for _ in range(4):
            for run, ticket in zip(runs, submit_together(server, runs), strict=True):
                run.wait(ticket)
            assert runs[0].outputs["y0"].tobytes() == alone.tobytes()


def test_caches_are_used_where_they_lie(ck, server):
    def step(o, cache, new, starts):
        keys, values = (o.append(cache[i], o.gemm(new, w), starts) for i, w in enumerate(weights))
        return (o.attention(new, keys, values, kv_lengths=o.map(lambda n: n + 1, starts)),)

    weights = normal(2, 16, 16)
    requests = [
        {
            "cache": normal(2, 1, HEADS, 12, 16, seed=i + 1),
            "new": normal(1, HEADS, 1, 16, seed=i + 1),
            "starts": np.array([3 * i]),
        }
        for i in range(3)
    ]
    shapes = {name: each.shape for name, each in requests[0].items()}
    with bound_runs(server, step, shapes, requests) as (runs, _):
        for run, ticket in zip(runs, submit_together(server, runs), strict=True):
            run.wait(ticket)
        for run, inputs in zip(runs, requests, strict=True):
            want = ck.attention(
                inputs["new"],
                *(
                    np.concatenate([cache[:, :, : inputs["starts"][0]], inputs["new"] @ w], 2)
                    for cache, w in zip(inputs["cache"], weights, strict=True)
                ),
            )
            np.testing.assert_allclose(run.outputs["y0"], want, atol=1e-4)


def test_int4_inputs_are_used_where_they_lie(server):
    x, weights = whole(3, 64, dtype=np.float16), [whole(64, 32, seed=seed) for seed in range(3)]
    with ckclient.connect(server.socket) as ck:
        b = ck.builder()
        factors = b.input("x", np.float16, x.shape), b.input("w", ml.int4, [64, 32])
        b.output("y", b.sum(b.gemm(*factors, dtype=np.float32), 0))
        program = b.build()
        runs = [program.bind(x=ck.array(x), w=ck.constant(w.astype(ml.int4))) for w in weights]
        for run in runs:
            run()
        for run, ticket, w in zip(runs, submit_together(server, runs), weights, strict=True):
            check(run.wait(ticket)["y"], (x @ w).sum(0))


def test_an_output_may_overwrite_an_input_that_another_views(ck):
    b = ck.builder()
    x = b.input("x", np.float32, [4, 4])
    b.output("next", b.map(lambda a: a + 1, x))
    b.output("turned", b.permute(x, (1, 0)))
    before = whole(4, 4)
    state = ck.array(before)
    check(b.build().bind(x=state, next=state)()["turned"], before.T)
    check(state, before + 1)


@pytest.mark.parametrize("columns", [16, 512], ids=["kept", "too large to keep"])
def test_an_idle_program_holds_little_for_the_weights_that_it_repacks(columns):
    with Daemon(None, "--pool-cap", "256M") as small, ckclient.connect(small.socket) as ck:
        b, w = ck.builder(), whole(16, 16, columns, 16)
        x = b.input("x", np.float32, [b.size("rows", 64), 16, 16, 16])
        b.output("y", b.sum(b.einsum("nabc,cadb->nd", b.map(fn.relu, x), w), 0))
        program = b.build()
        for rows in range(1, 17):
            x = whole(rows, 16, 16, 16)
            check(program(x=x)["y"], np.einsum("abc,cadb->d", np.maximum(x, 0).sum(0), w))
        eventually(lambda: ck.info().devices[0].pool_used < 2 * w.nbytes + (3 << 20))


def test_a_quota_counts_what_a_small_view_keeps():
    limit = "--client-device", "4M"
    with Daemon(None, *limit) as strict, ckclient.connect(strict.socket) as ck:
        b = ck.builder()
        rows, corners = b.input("x", np.float32, [b.size("length", 1 << 18)]), []
        for _ in range(8):
            rows = b.cumsum(rows)
            corners.append(b.slice(rows, 0, 0, 1))
        b.output("y", b.concat(corners))
        program = b.build()
        check(program(x=np.ones(4, np.float32))["y"], np.ones(8))
        with refused("intermediate results need 83886", "CK_ERR_LIMIT"):
            program(x=np.ones(1 << 18, np.float32))


def random_model(seed):
    """Its choices rest on which axes are fixed, which it tracks, so each run makes the same."""

    def model(o, x):
        draw = random.Random(seed)
        values = [(x, (None, None, 8))]
        for _ in range(draw.randrange(3, 12)):
            x, axes = draw.choice(values[-3:])
            at, kind = draw.randrange(len(axes)), draw.randrange(10)
            before, after, shape = axes[:at], axes[at + 1 :], tuple(x.shape)
            if kind == 0:
                order = draw.sample(range(len(axes)), len(axes))
                values.append((o.permute(x, order), tuple(axes[i] for i in order)))
            elif kind == 1 and after:
                merged = (*shape[:at], shape[at] * shape[at + 1], *shape[at + 2 :])
                known = axes[at] and after[0] and axes[at] * after[0]
                values.append((o.reshape(x, merged), (*before, known, *after[1:])))
            elif kind == 2 and axes[at] and axes[at] % 2 == 0 and len(axes) < 5:
                halves = (2, axes[at] // 2)
                split = o.reshape(x, (*shape[:at], *halves, *shape[at + 1 :]))
                values.append((split, (*before, *halves, *after)))
            elif kind == 3:
                values.append((o.slice(x, at, shape[at] - 1, 1), (*before, 1, *after)))
            elif kind == 4 and axes[-1] and len(axes) > 1:
                values.append((o.gemm(x, normal(axes[-1], 6)), (*axes[:-1], 6)))
            elif kind == 5:
                values.append((o.softmax(x, at), axes))
            elif kind == 6:
                values.append((add(o, x, o.mean(x, at, keepdims=True)), axes))
            elif kind == 7:
                joined = o.concat([x, o.map(fn.tanh, x)], at)
                values.append((joined, (*before, axes[at] and 2 * axes[at], *after)))
            elif kind == 8 and len(axes) < 5:
                values.append((o.expand(x, (2, *shape)), (2, *axes)))
            else:
                values.append((add(o, x, normal(axes[-1] or 1, seed=1)), axes))
        return values[-1][0], values[len(values) // 2][0]

    return model


def test_random_programs_batch(ck, server):
    first = int(os.environ.get("CKD_TEST_SEED", "0"))
    for seed in range(first, first + (15 if server._target else 100)):
        print("CKD_TEST_SEED", seed)
        draw = random.Random(seed)
        sizes = [(draw.randint(1, 3), draw.randint(1, 9)) for _ in range(3)]
        sizes = sizes[:1] * 3 if seed % 4 == 0 else sizes
        requests = [{"x": normal(*each, 8, seed=i + 1)} for i, each in enumerate(sizes)]
        shapes = {"x": ("batch", "length", 8)}
        check_together(ck, server, random_model(seed), shapes, requests, rounds=4)
