#!/usr/bin/env python3
"""Serves three whole networks to many processes, beside PyTorch processes under MPS.

Every request's input and output are in host memory. The peer is the faster of eager PyTorch and
torch.compile, replayed as CUDA graphs. Without a GPU it is only a rehearsal, on small networks.
"""

import argparse
import contextlib
import dataclasses
import os
import random
from pathlib import Path

import torch
from daemon import private_daemon
from nets import models, ours, peer
from nets.crew import Crew
from nets.report import MODES, ON_GPU, Report, gpu_mebibytes

import ckclient

DEVICE, SMALL = ("cuda", False) if ON_GPU else ("cpu", True)
CLIENTS, MANY_CLIENTS, FEW_CORES = (16, 256, 4) if ON_GPU else (3, 6, 1)
INTERACTIVE_RATE = 200
OFFERED_RATES = (500, 1000, 2000, 3000, 4000, 6000, 8000, 10000, 12000) if ON_GPU else (100,)


class Service:
    """A daemon with one network, and its clients."""

    def __init__(self, name, options):
        self.name, self.seconds, self.stack = name, options.seconds, contextlib.ExitStack()
        build = Path(ckclient.__file__).parents[2]
        self.daemon = self.stack.enter_context(contextlib.ExitStack())
        self.socket = self.daemon.enter_context(private_daemon(build, options.ckd_options))
        self.publisher = self.crew(1, ours.Publisher, name, DEVICE, SMALL)

    def crew(self, count, make, *arguments):
        return self.stack.enter_context(Crew(count, make, self.socket, *arguments))

    def warm_up(self):
        lengths = [(n,) for n in random.Random(0).sample(peer.LENGTHS, 12)]
        lengths = [()] * ours.EXAMPLES + (lengths if self.name == "bert" else [])
        examples = self.publisher.ask("examples", lengths)[0]
        self.examples = examples[: ours.EXAMPLES]
        self.clients = self.crew(CLIENTS, ours.Client, self.name, self.examples)
        self.loads = ["fixed"]
        if self.name == "bert":
            self.clients.ask("prepare_ragged", examples[ours.EXAMPLES :])
            self.loads.append("ragged")
        for load in self.loads:
            for count in (1, CLIENTS):
                self.clients.measure(load, self.seconds / 4, count)

    def measure(self, crew, load, count=None, rate=0):
        """Once the load needs no more kernels."""
        for _ in range(4):
            crew.measure(load, self.seconds / 8, count, rate)
            if not self.publisher.ask("settle")[0]:
                break
        self.publisher.ask("batch_size")
        figure = dataclasses.asdict(crew.measure(load, self.seconds, count, rate))
        errors = [each for answer in crew.ask("check", load, count=count) for each in answer]
        return figure | {
            "batch": self.publisher.ask("batch_size")[0],
            "error": max(errors, default=0),
        }

    def confine(self, cores):
        self.clients.ask("confine", cores)
        with ckclient.connect(self.socket) as ck:
            for thread in Path(f"/proc/{ck.info().pid}/task").iterdir():
                os.sched_setaffinity(int(thread.name), cores)


def measure_interactive(service, report):
    clients, seconds = service.clients, 4 * service.seconds
    clients.ask("set_priority", "interactive", count=1)
    service.measure(clients, "fixed", 1)
    alone = clients.measure("fixed", seconds, 1, INTERACTIVE_RATE)
    report.add("interactive, alone", alone)
    with Crew(1, ours.Background, service.socket, 128 if SMALL else 8192) as background:
        background.measure("gemm", 0.1)
        service.publisher.ask("settle")
        full_speed = background.measure("gemm", service.seconds)
        background.start("gemm", seconds)
        beside = clients.measure("fixed", seconds, 1, INTERACTIVE_RATE)
        kept = background.finish().rate / full_speed.rate
    report.add("interactive, beside GEMMs", beside)
    report.add("background GEMMs", {"alone": full_speed.rate, "kept": kept})
    with Crew(2, ours.Visitor, service.socket) as visitors:
        visitors.start("visit", seconds, rate=10)
        visited = clients.measure("fixed", seconds, 1, INTERACTIVE_RATE)
        report.add("visitors", visitors.finish())
    report.add("interactive, beside visitors", visited)
    report.add("ratio: p99 beside GEMMs", beside.p99_ms / alone.p99_ms)
    report.add("ratio: p99 beside visitors", visited.p99_ms / alone.p99_ms)
    clients.ask("check", "fixed", count=1)
    clients.ask("set_priority", "normal", count=1)


def measure_service(service, report, parts):
    name, clients = service.name, service.clients
    report.add(f"{name}, ckd, 1 client", service.measure(clients, "fixed", 1))
    for load in service.loads:
        report.add(f"{name}, ckd, {load}", service.measure(clients, load))
    held = gpu_mebibytes()
    for rate in OFFERED_RATES if name == "bert" and "open" in parts else ():
        report.add(f"{name}, ckd, offered {rate}", service.measure(clients, "fixed", rate=rate))
    if "cores" in parts:
        all_cores = os.sched_getaffinity(0)
        service.confine(sorted(all_cores)[:FEW_CORES])
        report.add(f"{name}, ckd, {FEW_CORES} cores", service.measure(clients, "fixed"))
        service.confine(all_cores)
    if name == "bert" and "interactive" in parts:
        measure_interactive(service, report)
    if "many" in parts:
        with Crew(MANY_CLIENTS, ours.Client, service.socket, name, service.examples) as many:
            report.add(f"{name}, ckd, {MANY_CLIENTS} clients", service.measure(many, "fixed"))
    service.daemon.close()
    report.add(f"{name}, ckd, MiB", held - gpu_mebibytes())


def start_lone_peers(names, stack):
    """They also fill the compiler's cache for the others."""
    lone = {}
    for name in names:
        loads = {"1 process": ("prepare", 1), "batch 16": ("prepare", CLIENTS)}
        if name == "bert":
            loads["buckets"] = ("prepare_buckets",)
        for load, (method, *arguments) in loads.items():
            crew = stack.enter_context(Crew(1, peer.Peer, name, DEVICE, SMALL))
            crew.order(method, "compiled", *arguments)
            lone[name, load] = crew, method, arguments
    return lone


def measure_lone_peers(lone, report, seconds):
    for (name, load), (crew, method, arguments) in lone.items():
        crew.ask(method, "eager", *arguments)
        for mode in MODES if load != "buckets" else ():
            figure = crew.measure(mode, seconds)
            figure.rate *= arguments[0]
            report.add(f"{name}, PyTorch, {load}, {mode}", figure)


def measure_mps(name, report, options, environment, count_clients):
    before = gpu_mebibytes()
    with Crew(CLIENTS, peer.Peer, name, DEVICE, SMALL, environment=environment) as crew:
        for mode in MODES:
            crew.ask("prepare", mode, 1)
            if mode == "eager":
                assert count_clients() == CLIENTS, "the workers are not under MPS"
                report.add(f"{name}, MPS, MiB", gpu_mebibytes() - before)
            report.add(f"{name}, MPS, fixed, {mode}", crew.measure(mode, options.seconds))
        best = max(MODES, key=lambda mode: report.figures[f"{name}, MPS, fixed, {mode}"]["rate"])
        for rate in OFFERED_RATES if name == "bert" and "open" in options.parts else ():
            figure = crew.measure(best, options.seconds, rate=rate)
            report.add(f"{name}, MPS, offered {rate}", figure)
            if figure.rate < 0.9 * rate:
                break
        for mode in MODES if name == "bert" else ():
            crew.ask("prepare_buckets", mode)
            report.add(f"{name}, MPS, ragged, {mode}", crew.measure(mode, options.seconds))


def add_ratios(name, report):
    ckd = f"{name}, ckd"
    for load in ("fixed", "ragged"):
        report.add_ratio(f"{name}, {load}, to MPS", f"{ckd}, {load}", f"{name}, MPS, {load}")
    report.add_ratio(f"{name}, to batch 16", f"{ckd}, fixed", f"{name}, PyTorch, batch 16")
    report.add_ratio(f"{name}, alone", f"{ckd}, 1 client", f"{name}, PyTorch, 1 process")
    if report.figures.get(f"{name}, MPS, MiB") and report.figures[f"{ckd}, MiB"]:
        saved = report.figures[f"{name}, MPS, MiB"] / report.figures[f"{ckd}, MiB"]
        report.add(f"ratio: {name}, memory", saved)


def main():
    parts = ["peers", "open", "cores", "interactive", "many"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=models.NETWORKS)
    parser.add_argument("--without", action="append", choices=parts, default=[])
    parser.add_argument("--seconds", type=float, default=1 if ON_GPU else 0.2, help="of each load")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("ckd_options", nargs="*", help="after --")
    options = parser.parse_args()
    options.parts = set(parts) - set(options.without)
    names = options.only or list(models.NETWORKS)
    report = Report(options.json)
    torch.set_num_threads(1)  # threads would not survive a fork
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "4")

    with contextlib.ExitStack() as stack:
        lone = start_lone_peers(names, stack) if "peers" in options.parts else {}
        services = [Service(name, options) for name in names]
        for service in services:
            stack.push(service.stack)
        for service in services:
            service.warm_up()
        for crew, _, _ in lone.values():
            crew.collect()
        for service in services:
            measure_service(service, report, options.parts)
            service.stack.close()
        measure_lone_peers(lone, report, options.seconds)
    if "peers" in options.parts:
        with peer.mps_if_on_gpu(CLIENTS) as mps:
            for name in names:
                measure_mps(name, report, options, *mps)
    for name in names:
        add_ratios(name, report)


if __name__ == "__main__":
    main()
