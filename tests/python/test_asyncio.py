import asyncio
import concurrent.futures
import multiprocessing
import os
import threading

import numpy as np
import pytest
from support import check, refused, whole

import ckclient

W = whole(8, 4)


def product(ck):
    b = ck.builder()
    b.output("y", b.gemm(b.input("x", "float32", [b.size("rows", 64), 8]), W))
    return b.build()


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 120))


async def submitted(*coroutines):
    """Their tasks, once each has gone as far as it can without the daemon."""
    tasks = [asyncio.ensure_future(each) for each in coroutines]
    await turns()
    return tasks


async def turns():
    for _ in range(10):
        await asyncio.sleep(0)


def room_for_copies(ck):
    """Growing the shared memory would wait for a stopped daemon. These keep gaps in it."""
    return [ck.zeros(1 << 16, "uint8") for _ in range(400)][::4]


def status_of(task):
    return task.exception().status if task.exception() else "CK_OK"


A, V = whole(5, 8), whole(8)
OPS = {
    "gemm": ("gemm", A, W),
    "a dot product": ("gemm", V, V),
    "groups": ("gemm_grouped", [(A, W), (V, V)]),
    "no groups": ("gemm_grouped", []),
    "einsum": ("einsum", "i,i->", V, V),
    "copy": ("copy", A.T),
    "a scalar": ("sum", A),
    "two results": ("topk", A, 2),
    "flattened first": ("sort", A, None),
    "several runs": ("concat", [A + i for i in range(23)], None),
    "attention": ("attention", *[whole(1, 2, 3, 8)] * 3),
}


@pytest.mark.parametrize("call", OPS.values(), ids=OPS)
def test_an_awaited_op_gives_what_a_call_does(ck, call):
    name, *arguments = call
    got, want = run(getattr(ck.aio, name)(*arguments)), getattr(ck, name)(*arguments)
    assert type(got) is type(want)
    np.testing.assert_equal(got, want)


def test_results_go_where_out_says(ck):
    async def main():
        for out in (
            np.zeros((5, 4), np.float32),
            ck.zeros((5, 4)),
            ck.zeros((5, 4), memory="device"),
        ):
            assert await ck.aio.gemm(A, ck.constant(W), out=out) is out
            check(np.asarray(out), A @ W)
        bound = product(ck).bind(x=ck.array(A))
        check((await bound.aio())["y"], A @ W)

    run(main())


def test_failures_are_raised_by_the_await(ck):
    async def main():
        with refused("8"):
            await product(ck).aio(x=W)
        with refused("outside the axis", "CK_ERR_RANGE"):
            await ck.aio.take(A, [99], 0)
        check(await ck.aio.take(A, [1], 0), A[[1]])

    run(main())
    with pytest.raises(AttributeError, match="not an op"):
        ck.aio.constant  # noqa: B018


def test_more_calls_than_the_ring_holds_need_no_thread_and_never_block(own_daemon):
    async def main(model):
        inputs, threads = (
            [whole(1 + i % 7, 8, seed=i) for i in range(700)],
            threading.active_count(),
        )
        with own_daemon.stopped():
            tasks = await submitted(*(model.aio(x=x) for x in inputs))
            assert not any(each.done() for each in tasks)
            assert threading.active_count() == threads
        for got, x in zip(await asyncio.gather(*tasks), inputs, strict=True):
            check(got["y"], x @ W)

    with ckclient.connect(own_daemon.socket) as ck:
        _room = room_for_copies(ck)
        run(main(product(ck)))
        device = ck.info().devices[0]
        assert device.runs == 700
        # The 128 that waited for the daemon share batches. Whether later ones do is a race.
        assert device.runs - device.batches >= 120


def test_a_ring_that_fills_early_does_not_block_the_loop(own_daemon):
    async def main(ck, wide, bound):
        inputs, groups = dict.fromkeys(wide.inputs, A), [(A, W)] * 40
        await ck.aio.gemm_grouped(groups)
        for fill, count, call, want in [
            (0, 40, lambda: wide.aio(**inputs), {"y": A}),
            (0, 12, lambda: ck.aio.gemm_grouped(groups), [A @ W] * 40),
            (256, 2, lambda: wide.aio(**inputs), {"y": A}),
        ]:
            with own_daemon.stopped():
                for _ in range(fill):
                    bound.submit()
                tasks = await submitted(*(call() for _ in range(count)))
            np.testing.assert_equal(await asyncio.gather(*tasks), [want] * count)

    with ckclient.connect(own_daemon.socket) as ck:
        _room, b = room_for_copies(ck), ck.builder()
        b.output("y", [b.input(f"x{i}", "float32", A.shape) for i in range(100)][-1])
        run(main(ck, b.build(), product(ck).bind(x=ck.array(A))))


def test_cancelled_calls_never_run_and_never_fill_the_ring(own_daemon):
    async def main(model):
        out = np.zeros((5, 4), np.float32)
        with own_daemon.stopped():
            for _ in range(3):
                tasks = await submitted(*(model.aio(x=A, y=out) for _ in range(100)))
                for each in tasks:
                    each.cancel()
                await asyncio.wait(tasks)
                assert all(each.cancelled() for each in tasks)
        check((await model.aio(x=A))["y"], A @ W)
        assert not out.any()

    with ckclient.connect(own_daemon.socket) as ck:
        _room = room_for_copies(ck)
        run(main(product(ck)))
        assert ck.info().devices[0].runs == 1


def test_late_calls_do_not_fail_the_others(own_daemon):
    async def main(model):
        with own_daemon.stopped():
            tasks = []
            for i in range(128):
                with ckclient.policy(deadline=1e-6 if i % 8 else None):
                    tasks += await submitted(model.aio(x=A))
        await asyncio.wait(tasks)
        assert list(map(status_of, tasks)) == 16 * ["CK_OK", *7 * ["CK_ERR_DEADLINE"]]

    with ckclient.connect(own_daemon.socket) as ck:
        _room = room_for_copies(ck)
        run(main(product(ck)))


def test_a_cancellation_is_held_while_the_run_may_write_in_place(own_daemon):
    async def main(model, out):
        with own_daemon.stopped():
            held, insisted = await submitted(model.aio(x=A, y=out[0]), model.aio(x=A, y=out[1]))
            held.cancel(), insisted.cancel()
            await turns()
            insisted.cancel()
            await asyncio.wait([insisted])
            assert not held.done()
        await asyncio.wait([held])
        assert held.cancelled()
        assert not out.any()
        await model.aio(x=A, y=out[0])
        check(out[0], A @ W)

    with ckclient.connect(own_daemon.socket) as ck:
        run(main(product(ck), ck.zeros((2, 5, 4))))


def test_a_policy_holds_for_its_own_task(own_daemon):
    async def hurried(model):
        with ckclient.policy(deadline=1e-6):
            return await model.aio(x=A)

    async def main(model, bound):
        with own_daemon.stopped():
            tasks = await submitted(hurried(model), model.aio(x=A))
            ticket = bound.submit()
        await asyncio.wait(tasks)
        assert list(map(status_of, tasks)) == ["CK_ERR_DEADLINE", "CK_OK"]
        check(bound.wait(ticket)["y"], A @ W)

    with ckclient.connect(own_daemon.socket) as ck:
        model = product(ck)
        run(main(model, model.bind(x=ck.array(A))))


def test_the_client_s_policy_holds_too(own_daemon):
    async def main(model):
        with own_daemon.stopped():
            [task] = await submitted(model.aio(x=A))
        await asyncio.wait([task])
        assert status_of(task) == "CK_ERR_DEADLINE"

    with ckclient.connect(own_daemon.socket) as ck:
        model = product(ck)
        model(x=A)
        ck.set_policy(deadline=1e-6)
        run(main(model))


def test_calls_in_flight_outlive_close(own_daemon):
    async def main(ck, model):
        with own_daemon.stopped():
            [task] = await submitted(model.aio(x=A))
            ck.close()
        check((await task)["y"], A @ W)
        with refused("closed", "CK_ERR_DISCONNECTED"):
            await model.aio(x=A)

    before = len(os.listdir("/proc/self/fd"))
    ck = ckclient.connect(own_daemon.socket)
    model = product(ck)
    model(x=A)
    run(main(ck, model))
    assert len(os.listdir("/proc/self/fd")) <= before


def test_calls_outlive_a_restart_and_the_loop_goes_on_meanwhile(own_daemon):
    async def main(model):
        with own_daemon.stopped():
            tasks = await submitted(model.aio(x=A))
            with own_daemon.killed():
                tasks += await submitted(*(model.aio(x=A) for _ in range(3)))
                assert not any(each.done() for each in tasks)
        for got in await asyncio.gather(*tasks):
            check(got["y"], A @ W)

    with ckclient.connect(own_daemon.socket) as ck:
        model = product(ck)
        model(x=A)
        run(main(model))


def test_calls_fail_if_the_daemon_stays_away(own_daemon):
    with ckclient.connect(own_daemon.socket, reconnect=0.05) as ck:
        model = product(ck)
        model(x=A)
        with own_daemon.killed(), refused("daemon", "CK_ERR_DISCONNECTED"):
            run(model.aio(x=A))


async def exercise(model, count=100):
    for i in range(count):
        pair = await asyncio.gather(model.aio(x=A + i), model.aio(x=A - i))
        check(pair[0]["y"] + pair[1]["y"], 2 * A @ W)


def test_loops_and_plain_calls_in_several_threads_share_a_client(ck):
    model = product(ck)
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        loops = [pool.submit(run, exercise(model)) for _ in range(3)]
        for _ in range(100):
            check(model(x=A)["y"], A @ W)
        for each in loops:
            each.result()


def test_a_fork_child_awaits_on_its_own(ck):
    model = product(ck)
    run(exercise(model, 1))
    child = multiprocessing.get_context("fork").Process(target=lambda: run(exercise(model, 3)))
    child.start()
    run(exercise(model, 3))
    child.join()
    assert child.exitcode == 0
