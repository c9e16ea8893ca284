"""Worker processes, and the loads that they put on a server."""

import math
import multiprocessing
import os
import random
import statistics
import time
import traceback
from dataclasses import dataclass

PATIENCE_SECONDS = 300
LEAD_SECONDS = 0.15  # for which a load runs before it is measured


@dataclass
class Measure:
    rate: float  # requests a second
    p50_ms: float
    p99_ms: float


def closed_loop(request, start, end):
    latencies = []
    before = time.monotonic()
    while before < end:
        request()
        after = time.monotonic()
        if start <= after < end:
            latencies.append(after - before)
        before = after
    return latencies


def open_loop(request, start, end, rate):
    """Poisson arrivals. A request's time counts from its arrival, so waiting for a turn shows."""
    draw = random.Random(os.getpid())
    latencies = []
    arrival = time.monotonic()
    while (arrival := arrival + draw.expovariate(rate)) < end and time.monotonic() < end:
        time.sleep(max(arrival - time.monotonic() - 3e-4, 0))
        while time.monotonic() < arrival:
            pass
        request()
        if start <= (after := time.monotonic()) < end:
            latencies.append(after - arrival)
    return latencies


class Worker:
    """What a process holds. `requests` has a function for each way of serving one request."""

    requests: dict

    def load(self, name, start, end, rate):
        request = self.requests[name]
        return open_loop(request, start, end, rate) if rate else closed_loop(request, start, end)

    def confine(self, cores):
        os.sched_setaffinity(0, cores)


def serve(pipe, make, arguments, environment):
    os.environ.update(environment)
    try:
        worker = make(*arguments)
        pipe.send((True, None))
        while order := pipe.recv():
            pipe.send((True, getattr(worker, order[0])(*order[1:])))
    except BaseException:
        pipe.send((False, traceback.format_exc()))


class Crew:
    """Forked workers, which start side by side. The parent must not have opened the GPU."""

    def __init__(self, count, make, *arguments, environment=None):
        context = multiprocessing.get_context("fork")
        self.pipes, self.processes = [], []
        for _ in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(
                target=serve, args=(theirs, make, arguments, environment or {})
            )
            process.start()
            theirs.close()
            self.pipes.append(ours)
            self.processes.append(process)
        self.awaited = list(self.pipes)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for pipe, process in zip(self.pipes, self.processes, strict=True):
            if process.is_alive() and pipe not in self.awaited:
                pipe.send(None)
        deadline = time.monotonic() + 10
        for process in self.processes:
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()

    def collect(self):
        answers = []
        while self.awaited:
            if not self.awaited[0].poll(PATIENCE_SECONDS):
                raise TimeoutError("a worker has not answered")
            succeeded, answer = self.awaited[0].recv()
            if not succeeded:
                raise RuntimeError(f"a worker failed:\n{answer}")
            answers.append(answer)
            del self.awaited[0]
        return answers

    def order(self, *order, count=None):
        self.collect()
        self.awaited = self.pipes[:count]
        for pipe in self.awaited:
            pipe.send(order)

    def ask(self, *order, count=None):
        self.order(*order, count=count)
        return self.collect()

    def start(self, name, seconds, count=None, rate=0):
        """`rate` is for all of them together; 0 means closed loops."""
        self.collect()
        start = time.monotonic() + LEAD_SECONDS
        self.seconds = seconds
        share = rate / len(self.pipes[:count])
        self.order("load", name, start, start + seconds, share, count=count)

    def finish(self):
        latencies = sorted(each for answer in self.collect() for each in answer)
        if not latencies:
            return Measure(0, math.inf, math.inf)
        p99 = latencies[math.ceil(0.99 * len(latencies)) - 1]
        return Measure(len(latencies) / self.seconds, 1e3 * statistics.median(latencies), 1e3 * p99)

    def measure(self, name, seconds, count=None, rate=0):
        self.start(name, seconds, count, rate)
        return self.finish()
