#!/usr/bin/env python3
"""The time from `kill -9` of the daemon to each busy client's next result, with a warm cache.

The daemon starts again as under systemd, a short pause after it has exited. Every client holds its
own copy of the weights, and sends it again. Without a GPU it is only a rehearsal, on small weights.
"""

import argparse
import contextlib
import json
import math
import multiprocessing
import shutil
import statistics
import time
from pathlib import Path

import numpy as np
from daemon import PrivateDaemon, await_compiler
from nets.crew import Crew

import ckclient

ON_GPU = shutil.which("nvidia-smi") is not None
RESTART_SECONDS = 0.1  # the unit's RestartSec
BUSY_SECONDS = 0.3  # before each kill
MUST_SECONDS = 2
LAYERS, ROWS = 4, 8


class Caller:
    """Its layers rotate the columns, so that the result is exact."""

    def __init__(self, socket, width, exited_at):
        self.exited_at = exited_at
        ck = ckclient.connect(socket, reconnect=300)
        b = ck.builder()
        value = b.input("x", "float16", (ROWS, width))
        for layer in range(1, LAYERS + 1):
            value = b.gemm(value, np.roll(np.eye(width, dtype=np.float16), layer, axis=1))
        b.output("y", value)
        self.x = ck.array(np.random.default_rng().integers(0, 100, (ROWS, width)), "float16")
        self.run = b.build().bind(x=self.x)

    def call(self):
        self.x[...] = (self.x + 1) % 100
        if not np.array_equal(self.run()["y"], np.roll(self.x, sum(range(LAYERS + 1)), axis=1)):
            raise AssertionError("a result is wrong")

    def outlast(self):
        """Gives the time of the first result that is certain to be the next daemon's."""
        while True:
            began = time.monotonic()
            self.call()
            if began > self.exited_at.value:
                return time.monotonic()


def kill_once(daemon, crew, exited_at):
    exited_at.value = math.inf
    crew.order("outlast")
    time.sleep(BUSY_SECONDS)
    killed = time.monotonic()
    daemon.kill()
    exited_at.value = time.monotonic()
    time.sleep(RESTART_SECONDS)
    daemon.start()
    moments = {"exited": exited_at.value, "ready": time.monotonic()}
    results = crew.collect()
    moments |= {"first client": min(results), "last client": max(results)}
    return {name: moment - killed for name, moment in moments.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=5)
    parser.add_argument("--clients", type=int, default=16 if ON_GPU else 4)
    parser.add_argument(
        "--width", type=int, default=4096 if ON_GPU else 128, help=f"of {LAYERS} square layers"
    )
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("ckd_options", nargs="*", help="after --")
    options = parser.parse_args()

    build = Path(ckclient.__file__).parents[2]
    exited_at = multiprocessing.RawValue("d")
    with contextlib.closing(PrivateDaemon(build, options.ckd_options)) as daemon:
        daemon.start()
        with Crew(options.clients, Caller, daemon.socket, options.width, exited_at) as crew:
            with ckclient.connect(daemon.socket) as ck:
                crew.ask("call")
                while await_compiler(ck):
                    crew.ask("call")
                device = ck.info().devices[0].name
            kills = [kill_once(daemon, crew, exited_at) for _ in range(options.kills)]

    mebibytes = LAYERS * options.width**2 * 2 / 2**20
    print(f"{device}: {options.clients} clients, {mebibytes:g} MiB of weights each")
    print(f"seconds after each of {options.kills} kills (must: under {MUST_SECONDS})")
    for name in kills[0]:
        times = [kill[name] for kill in kills]
        print(f"  {name:14} median {statistics.median(times):6.3f}   worst {max(times):6.3f}")
    if options.json:
        options.json.write_text(json.dumps(kills, indent=1))


if __name__ == "__main__":
    main()
