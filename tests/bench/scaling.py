#!/usr/bin/env python3
"""Whether cost is linear in ops, clients and constants, and memory flat over distinct shapes.

It measures processor time, the client's and the daemon's, so other load matters little.
"""

import argparse
import contextlib
import functools
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from daemon import private_daemon

import ckclient

BUILD = Path(ckclient.__file__).parents[2]
WIDTH = 8
X = np.ones((4, WIDTH), np.float32)
REPEATS = 20
THREADS = 16


def weight(seed):
    return np.random.default_rng(seed).standard_normal((WIDTH, WIDTH), np.float32) / WIDTH


def add(b, x, y):
    return b.map(lambda p, q: p + q, x, y)


def layers(b, x, ops):
    for i in range(ops // 4):
        x = b.layer_norm(add(b, x, b.map(ckclient.fn.relu, b.gemm(x, weight(i)))))
    return x


def maps(b, x, ops):
    for _ in range(ops):
        x = b.map(ckclient.fn.sin, x)
    return x


def views(b, x, ops):
    for _ in range(ops // 2):
        x = b.reshape(b.permute(x, (1, 0)), X.shape)
    return x


def branches(b, x, ops):
    """Every product reads x, and all are alive at once."""
    products = [b.softmax(b.gemm(x, weight(i))) for i in range(ops // 3)]
    return functools.reduce(lambda p, q: add(b, p, q), products)


def lookups(b, x, ops):
    """Ops that are planned for each batch, and are all alive at once."""
    rows = b.argmax(x, 1)
    found = [b.take(weight(i), rows) for i in range(ops // 2)]
    return functools.reduce(lambda p, q: add(b, p, q), found)


class Meter:
    """Milliseconds of processor time for each stage."""

    def __init__(self, ck):
        self.daemon, self.stages = ck.info().pid, {}

    def read(self):
        threads = Path(f"/proc/{self.daemon}/task").glob("*/schedstat")
        served = sum(int(each.read_text().split()[0]) for each in threads)
        return np.array([time.process_time_ns(), served]) / 1e6

    @contextlib.contextmanager
    def stage(self, name, repeats=1):
        before = self.read()
        yield
        self.stages[name] = (self.read() - before) / repeats


def measure_program(model, ck, meter, ops):
    with meter.stage("create"):
        b = ck.builder()
        b.output("y", model(b, b.input("x", X.dtype, X.shape), ops))
        run = b.build().bind(x=ck.array(X))
    with meter.stage("first run"):
        run()
    with meter.stage("later run", REPEATS):
        for _ in range(REPEATS):
            run()


def await_release(ck):
    deadline = time.monotonic() + 60
    while (device := ck.info().devices[0]).clients > 1 or device.constant_bytes:
        if time.monotonic() > deadline:
            raise SystemExit(f"the daemon still holds something: {device}")
        time.sleep(0.05)


def run_together(runs):
    for run, ticket in [(run, run.submit()) for run in runs]:
        run.wait(ticket)


def measure_clients(models, ck, meter, count):
    with meter.stage("connect"):
        clients = [ckclient.connect(ck.info().socket) for _ in range(count)]
    runs = []
    with meter.stage("create"):
        for i, each in enumerate(clients):
            b = each.builder()
            b.output("y", b.softmax(b.gemm(b.input("x", X.dtype, X.shape), weight(i % models))))
            runs.append(b.build().bind(x=each.array(X)))
    with meter.stage("a run each", REPEATS):
        for _ in range(REPEATS):
            run_together(runs)
    with meter.stage("disconnect"):
        runs.clear()  # their shared arrays would keep the connections open
        for each in clients:
            each.close()
        await_release(ck)


def measure_constants(ck, meter, count):
    with meter.stage("create"):
        held = [ck.constant(weight(i)) for i in range(count)]
    with meter.stage("free"):
        held.clear()
        await_release(ck)


def compare(name, measure, counts, options):
    stages = []
    for count in counts:
        with private_daemon(BUILD, options) as socket, ckclient.connect(socket) as ck:
            measure(ck, Meter(ck), max(counts[0] // 10, 6))  # warms up
            await_release(ck)
            meter = Meter(ck)
            measure(ck, meter, count)
            stages.append(meter.stages)
    print(f"{name}: {counts[0]} and {counts[1]}")
    for stage, few in stages[0].items():
        sides = zip(("client", "daemon"), few, stages[1][stage], strict=True)
        figures = (
            f"{side} {a:8.2f} {b:8.2f} ms (x{b / max(a, 1e-6):5.1f})" for side, a, b in sides
        )
        print(f"  {stage:12}", *figures, sep="   ", flush=True)


def heap_mebibytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) / 1024


def distinct_shapes(count, options):
    """In turn: a GEMM, an op whose shape is among its attributes, and a program."""
    with (
        private_daemon(BUILD, options) as socket,
        ckclient.connect(socket) as ck,
        ThreadPoolExecutor(THREADS) as threads,
    ):
        b = ck.builder()
        x, y = (b.input(name, X.dtype, [b.size(name, 1000)]) for name in "xy")
        b.output("z", b.sum(b.concat([b.softmax(x), y])))
        program, ones = b.build(), ck.array(np.ones((1000, 1000), np.float32))
        calls = [
            lambda i: ck.gemm(
                ones[: i // 10**4 + 1, : i % 100 + 1], ones[: i % 100 + 1, : i // 100 % 100 + 1]
            ),
            lambda i: ck.pad(ones[0, :1], [(i // 1000, i % 1000)]),
            lambda i: program(x=ones[0, : i // 1000 + 1], y=ones[1, : i % 1000 + 1]),
        ]

        def make_calls(numbers):
            for i in numbers:
                calls[i % 3](i * 7919 % 10**6)  # a prime stride visits each number once

        print("distinct shapes: MiB of heap")
        for tenth in range(1, 11):
            numbers = range((tenth - 1) * (count // 10), tenth * (count // 10))
            list(threads.map(make_calls, [numbers[i::THREADS] for i in range(THREADS)]))
            client, daemon = heap_mebibytes("self"), heap_mebibytes(ck.info().pid)
            print(
                f"  {tenth * (count // 10):9}   client {client:6.1f}   daemon {daemon:6.1f}",
                flush=True,
            )


def main():
    parts = {
        **{
            model.__name__: (
                f"ops, {model.__name__}",
                functools.partial(measure_program, model),
                1000,
            )
            for model in (layers, maps, views, branches, lookups)
        },
        "clients": ("clients of four models", functools.partial(measure_clients, 4), 100),
        "models": ("clients, a model each", functools.partial(measure_clients, 1000), 100),
        "constants": ("constants of one size", measure_constants, 800),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*parts, "shapes"], default=[*parts, "shapes"])
    parser.add_argument("--small", action="store_true", help="much less of each, as a quick check")
    parser.add_argument("options", nargs="*", help="for ckd, after --")
    chosen = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for key in chosen.only:
        if key == "shapes":
            distinct_shapes(3000 if chosen.small else 10**6, chosen.options)
        else:
            name, measure, count = parts[key]
            count //= 10 if chosen.small else 1
            compare(name, measure, (count, 10 * count), chosen.options)


if __name__ == "__main__":
    main()
