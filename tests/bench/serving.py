#!/usr/bin/env python3
"""Serves MiniLM to Python workers, beside PyTorch workers with bucketed CUDA graphs under MPS.

The rows are: one text in each request; an embedder and a reranker together; and the time from
Python's start to its first result. Tokenizing is left out. The peer is the faster of eager PyTorch
and torch.compile. Without a GPU it is only a rehearsal, on small networks.
"""

import argparse
import concurrent.futures
import contextlib
import dataclasses
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from daemon import await_compiler, private_daemon
from nets import texts
from nets.crew import Crew
from nets.report import MODES, ON_GPU, Report, gpu_mebibytes

import ckclient

WORKERS, STARTS = (16, 21) if ON_GPU else (2, 5)
ROWS = {"alone": ["one text"], "together": ["texts", "pairs"]}  # their loads share the workers
TOLERANCE = 0.02  # of f16 against fp32, in the norm of a sample's result
PEER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",  # threads would not survive a fork
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # nor would CUDA, if an import asked whether it is there
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}
STARTERS = {
    "first result": """import ckclient
ones = [[1] * 16]
ckclient.connect().open("embedder")(input_ids=ones, attention_mask=ones, token_type_ids=ones)""",
    "importing NumPy alone": "import numpy",
}


def publish(socket, small):
    """In a process of its own, so that ckd's workers inherit no PyTorch."""
    from nets import minilm

    with tempfile.TemporaryDirectory() as folder:
        return minilm.publish(socket, folder, small)


def measure_start(socket, report):
    with tempfile.TemporaryDirectory() as cache:  # an installed package has its bytecode
        environment = os.environ | {"CKD_SOCKET": socket, "PYTHONPYCACHEPREFIX": cache}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        seconds = {name: [] for name in STARTERS}
        for _ in range(1 + STARTS):
            for name, code in STARTERS.items():
                command = [sys.executable, "-c", f"{code}\nimport time; print(time.monotonic())"]
                start = time.monotonic()
                end = float(subprocess.check_output(command, env=environment))
                seconds[name].append(end - start)
    for name, (_, *warm) in seconds.items():
        report.add(f"start to {name}", {"median_s": statistics.median(warm), "best_s": min(warm)})


def host_mebibytes(crews, *other_pids):
    """Proportional set sizes, so that shared pages count once."""
    pids = [*other_pids, *(each.pid for crew in crews.values() for each in crew.processes)]
    text = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(map(int, re.findall(r"^Pss: +(\d+) kB", text, re.M))) / 1024


@contextlib.contextmanager
def crews_for(row, make, *arguments, **options):
    count = WORKERS // len(ROWS[row])
    with contextlib.ExitStack() as stack:
        yield {
            load: stack.enter_context(Crew(count, make, load, *arguments, **options))
            for load in ROWS[row]
        }


def ask_all(crews, *order, count=None):
    for crew in crews.values():
        crew.order(*order, count=count)
    return {load: crew.collect() for load, crew in crews.items()}


def run_together(crews, seconds):
    for crew in crews.values():
        crew.collect()
    for crew in crews.values():
        crew.start("serve", seconds)
    return {load: dataclasses.asdict(crew.finish()) for load, crew in crews.items()}


def checked(crews, figures, expected):
    for load, answers in ask_all(crews, "answer_sample").items():
        wanted = expected[load]
        error = np.max([np.linalg.norm(each - wanted) for each in answers]) / np.linalg.norm(wanted)
        assert error <= TOLERANCE, f"the result for {load} is off by {error:.3g}"
        yield load, figures[load] | {"error": float(error)}


def measure_ckd(row, socket, expected, report, seconds):
    with crews_for(row, texts.Client, socket) as crews, ckclient.connect(socket) as ck:
        for _ in range(8):  # until the load needs no more kernels
            run_together(crews, seconds / 2)
            if not await_compiler(ck):
                break
        before = ck.info()
        figures = run_together(crews, seconds)
        was, now = before.devices[0], ck.info().devices[0]
        for load, figure in checked(crews, figures, expected):
            report.add(f"{row}, {load}, ckd", figure)
        report.add(f"{row}, ckd, batch", (now.runs - was.runs) / (now.batches - was.batches))
        memory = {"host": host_mebibytes(crews, before.pid), "gpu": gpu_mebibytes()}
        report.add(f"{row}, ckd, MiB", memory)


def measure_peer(row, expected, report, options):
    from nets import minilm, peer  # before the fork, as gunicorn --preload would

    arguments = "cuda" if ON_GPU else "cpu", options.small
    with (
        peer.mps_if_on_gpu(WORKERS) as (environment, count_clients),
        crews_for(row, minilm.Peer, *arguments, environment=environment) as crews,
    ):
        for mode in MODES:
            if mode == "compiled":
                ask_all(crews, "prepare", mode, count=1)  # it fills the compiler's cache
            ask_all(crews, "prepare", mode)
            run_together(crews, options.seconds / 2)
            for load, figure in checked(crews, run_together(crews, options.seconds), expected):
                report.add(f"{row}, {load}, MPS, {mode}", figure)
            if mode == "eager":
                assert count_clients() == WORKERS, "the workers are not under MPS"
                memory = {"host": host_mebibytes(crews), "gpu": gpu_mebibytes()}
                report.add(f"{row}, MPS, MiB", memory)
    for load in ROWS[row]:
        report.add_ratio(f"{row}, {load}", f"{row}, {load}, ckd", f"{row}, {load}, MPS")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=["start", *ROWS])
    parser.add_argument("--full-size", dest="small", action="store_false", default=not ON_GPU)
    parser.add_argument("--seconds", type=float, default=3, help="of each load")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("ckd_options", nargs="*", help="after --")
    options = parser.parse_args()
    rows = [row for row in ROWS if row in (options.only or ROWS)]
    report = Report(options.json)

    with private_daemon(Path(ckclient.__file__).parents[2], options.ckd_options) as socket:
        fork = multiprocessing.get_context("fork")
        with concurrent.futures.ProcessPoolExecutor(1, fork) as publisher:
            expected = publisher.submit(publish, socket, options.small).result()
        for row in rows:
            measure_ckd(row, socket, expected, report, options.seconds)
        if "start" in (options.only or ["start"]):
            measure_start(socket, report)
    os.environ.update(PEER_ENVIRONMENT)
    for row in rows:
        measure_peer(row, expected, report, options)


if __name__ == "__main__":
    main()
