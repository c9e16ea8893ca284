#!/usr/bin/env python3
"""Times every family of ops through each interface, beside the fastest peer.

Inputs and results are in host memory on every side, and weights stay where they are used. The peers
are NumPy and ONNX Runtime on the cpu backend, and PyTorch on a GPU. The interfaces:
  bound   one ck_run() on shared tensors, as a C program makes it
  python  the client's method, on ordinary arrays
  onnx    an exported file, on ordinary arrays
  torch   torch.compile(backend="ckd")
"""

import argparse
import fnmatch
import json
import math
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from corner_cases import cases
from daemon import await_compiler, private_daemon

import ckclient
import ckclient.torch  # registers the backend, if the package is not installed

INTERFACES = ["bound", "python", "onnx", "torch"]


class Module(torch.nn.Module):
    """It has no ParameterList, since PyTorch 2.11 cannot compile a call that unpacks one."""

    def __init__(self, case):
        super().__init__()
        self.function = case.torch
        for name, each in named(case.weights).items():
            self.register_parameter(f"w{name}", torch.nn.Parameter(torch.tensor(each)))
        self.names = [name for name, _ in self.named_parameters()]

    def forward(self, *inputs):
        return self.function(*inputs, *[getattr(self, name) for name in self.names])


def named(arrays):
    return {f"x{at}": each for at, each in enumerate(arrays)}


def export(case, path):
    tensors = tuple(torch.tensor(each) for each in case.inputs)
    names = list(named(tensors))
    torch.onnx.export(
        Module(case), tensors, path, input_names=names, output_names=["y"], dynamo=False
    )


def through_bound(ck, case, model):
    inputs = named(map(ck.array, case.inputs))
    if not case.torch:
        return through_python(ck, case, model, inputs.values())
    b = ck.builder()
    values = [b.input(name, each.dtype, each.shape) for name, each in inputs.items()]
    b.output("y", case.ours(b, *values, *map(b.constant, case.weights)))
    run = b.build().bind(**inputs)
    return lambda: run()["y"]


def through_python(ck, case, _, inputs=None):
    operands = [*(inputs or case.inputs), *map(ck.constant, case.weights)]
    return lambda: case.ours(ck, *operands)


def through_onnx(ck, case, model):
    if not model:
        return None
    program, inputs = ck.load_onnx(model), named(case.inputs)
    return lambda: program(**inputs)["y"]


def through_torch(ck, case, _):
    if not case.torch:
        return None
    torch.compiler.reset()
    options = {"client": ck, "fallback": False}
    compiled = torch.compile(Module(case), backend="ckd", options=options)
    inputs = [torch.tensor(each) for each in case.inputs]
    return lambda: compiled(*inputs)


def peers(case, model, on_gpu):
    """One at a time: ONNX Runtime's threads spin for as long as a session lives."""
    if on_gpu and case.torch:
        module, inputs = Module(case).cuda(), [torch.tensor(each) for each in case.inputs]
        yield "pytorch", lambda: module(*(each.cuda() for each in inputs)).cpu()
        return
    if model:
        session, feed = onnxruntime.InferenceSession(model), named(case.inputs)
        yield "onnxruntime", lambda: session.run(None, feed)[0]
        session = None
    if case.numpy:
        yield "numpy", lambda: case.numpy(*case.inputs, *case.weights)


def median_us(call, seconds):
    times, end = [], time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def let_threads_rest():
    """OpenBLAS's spin for a while after a product, which would slow whichever side came next."""
    while True:
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def measure(ck, case, model, options):
    row = {"name": case.name, "peers_us": {}, "us": {}}
    for name, call in peers(case, model, ck.info().devices[0].backend != "cpu"):
        want = np.array(call(), np.float64)
        row["peers_us"][name] = median_us(call, options.seconds)
    let_threads_rest()
    for name in options.through or INTERFACES:
        if call := globals()[f"through_{name}"](ck, case, model):
            call()
            await_compiler(ck)
            np.testing.assert_allclose(call(), want, atol=2e-3 * abs(want).max(), err_msg=name)
            row["us"][name] = median_us(call, options.seconds)
    peer = min(row["peers_us"], key=row["peers_us"].get)
    ratios = {name: row["peers_us"][peer] / us for name, us in row["us"].items()}
    return row | {"peer": peer, "ratios": ratios}


def print_ratios(title, ratios):
    print(f"{title:52}", *(f"{ratios.get(each, math.nan):7.2f}" for each in INTERFACES), flush=True)


def summarise(rows):
    for size in "tiny", "large":
        found = [row["ratios"] for row in rows if row["name"].startswith(size)]
        columns = {name: [each[name] for each in found if name in each] for name in INTERFACES}
        for title, fold in ("geometric mean", statistics.geometric_mean), ("worst", min):
            print_ratios(f"{size}: {title}", {k: fold(v) for k, v in columns.items() if v})


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", action="append", metavar="GLOB", help="of the cases' names")
    parser.add_argument("--through", action="append", choices=INTERFACES)
    parser.add_argument("--seconds", type=float, default=0.05, help="for each side of each case")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("ckd_options", nargs="*", help="after --")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        private_daemon(Path(ckclient.__file__).parents[2], options.ckd_options) as socket,
        ckclient.connect(socket) as ck,
        torch.no_grad(),
    ):
        print(f"{'':28} {'peer, us':>23}", *(f"{each:>7}" for each in INTERFACES))
        for case in cases():
            if not any(fnmatch.fnmatch(case.name, each) for each in options.only or ["*"]):
                continue
            model = Path(folder) / "model.onnx" if case.torch and case.exports else None
            if model:
                export(case, model)
            row = measure(ck, case, model, options)
            peer_us = row["peers_us"][row["peer"]]
            print_ratios(f"{case.name:28} {row['peer']:>12} {peer_us:10.1f}", row["ratios"])
            rows.append(row)
    summarise(rows)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
