#!/usr/bin/env python3
"""Times one GEMM on host arrays: through ckclient, through libckclient, and in NumPy and PyTorch.

    python tests/bench/python.py [--shape MxNxK]... [--json FILE] [-- CKD_OPTION...]

It starts a daemon of its own. Every row's input and result are in host memory. "weights kept" means
that b is a constant, or a PyTorch tensor on the GPU. The C row needs a compiler.
"""

import argparse
import ctypes
import importlib
import importlib.util
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from daemon import private_daemon

ROOT = Path(__file__).resolve().parents[2]
SHAPES = ["4x4x4", "1x4096x4096", "256x256x256", "4096x4096x4096"]
ROUNDS = 7
ROUND_SECONDS = 0.04

C_LOOP = """
#include <ckclient.h>
#include <err.h>

static ck_client *client;
static ck_tensor a, b, d;

void set_up(const char *socket, int half, long m, long n, long k, void *a_data, void *b_data)
{
    const ck_type type = half ? CK_F16 : CK_F32;
    ck_connect_options options = ck_connect_defaults();
    options.socket = socket;
    ck_error err;
    ck_disconnect(client);
    if (ck_connect(&options, &client, &err) ||
        ck_tensor_create(client, CK_SHARED, type, 2, (int64_t[]){m, k}, &a, &err) ||
        ck_tensor_write(client, &a, a_data, NULL, &err) ||
        ck_tensor_create_constant(client, b_data, type, 2, (int64_t[]){k, n}, &b, &err) ||
        ck_tensor_create(client, CK_SHARED, type, 2, (int64_t[]){m, n}, &d, &err))
        errx(1, "%s", err.message);
}

void loop(long count)
{
    const ck_gemm_desc desc = ck_gemm_of(&a, &b, &d);
    ck_error err;
    while (count--)
        if (ck_gemm(client, &desc, &err))
            errx(1, "%s", err.message);
}
"""


def compile_c_loop(build, folder):
    if not shutil.which("cc"):
        return None
    library = folder / "loop.so"
    link = [f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-lckclient"]
    command = ["cc", "-O2", "-shared", "-fPIC", f"-I{ROOT}/include", "-xc", "-", "-o", library]
    subprocess.run(command + link, input=C_LOOP.encode(), check=True)
    return ctypes.CDLL(str(library))


def repeated(call):
    def loop(count):
        for _ in range(count):
            call()

    return loop


def contenders(ck, c_loop, torch, a, b):
    """Maps a name to a function that makes so many calls."""
    w, shared = ck.constant(b), ck.array(a)
    out = ck.zeros((len(a), b.shape[1]), a.dtype)
    a32, b32 = a.astype(np.float32), b.astype(np.float32)  # NumPy's float16 has no BLAS
    want = a32 @ b32
    np.testing.assert_allclose(ck.gemm(a, w), want, atol=2e-3 * np.abs(want).max())

    loops = {}
    if c_loop:
        sizes = map(ctypes.c_long, (*out.shape, len(b)))
        data = (x.ctypes.data_as(ctypes.c_void_p) for x in (a, b))
        c_loop.set_up(ck.info().socket.encode(), a.dtype == np.float16, *sizes, *data)
        loops["C, shared, weights kept"] = lambda count: c_loop.loop(ctypes.c_long(count))
    calls = {
        "ckclient, shared, weights kept": lambda: ck.gemm(shared, w, out=out),
        "ckclient, weights kept": lambda: ck.gemm(a, w),
        "ckclient": lambda: ck.gemm(a, b),
        "NumPy on the CPU, float32": lambda: a32 @ b32,
    }
    if torch:
        host_a, host_b = torch.from_numpy(a), torch.from_numpy(b)
        kept, pinned_a = host_b.cuda(), host_a.pin_memory()
        pinned_out = torch.from_numpy(out).pin_memory()
        calls |= {
            "PyTorch, pinned, weights kept": lambda: pinned_out.copy_(
                pinned_a.cuda(non_blocking=True) @ kept
            ),
            "PyTorch, weights kept": lambda: (host_a.cuda() @ kept).cpu(),
            "PyTorch": lambda: (host_a.cuda() @ host_b.cuda()).cpu(),
        }
    return loops | {name: repeated(call) for name, call in calls.items()}


def seconds_a_call(loop, count):
    start = time.perf_counter()
    loop(count)
    return (time.perf_counter() - start) / count


def measure(ck, loop):
    """The median over rounds, in microseconds, once no faster kernel is on its way."""
    loop(1)
    while any(device.compiling for device in ck.info().devices):
        loop(1)
    count = 1
    while seconds_a_call(loop, count) * count < ROUND_SECONDS:
        count *= 2
    return 1e6 * statistics.median(seconds_a_call(loop, count) for _ in range(ROUNDS))


def import_torch():
    torch = importlib.util.find_spec("torch") and importlib.import_module("torch")
    return torch if torch and torch.cuda.is_available() else None


def run(options, ck, c_loop):
    info, torch, rows = ck.info(), import_torch(), []
    print(f"{info.devices[info.device].name}, {options.type}; microseconds a call")
    for shape in options.shape or SHAPES:
        m, n, k = map(int, shape.split("x"))
        random = np.random.default_rng(0)
        a, b = (random.standard_normal(size).astype(options.type) for size in ((m, k), (k, n)))
        for name, loop in contenders(ck, c_loop, torch, a, b).items():
            rows.append({"shape": shape, "side": name, "us": measure(ck, loop)})
            print(f"{shape:>16}  {name:<32}{rows[-1]['us']:12.1f}", flush=True)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--shape", action="append", metavar="MxNxK")
    parser.add_argument("--type", choices=["float16", "float32"], default="float16")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("ckd_options", nargs="*")
    options = parser.parse_args()
    build = options.build.resolve()
    sys.path.insert(0, str(build / "python"))
    ckclient = importlib.import_module("ckclient")

    with (
        private_daemon(build, options.ckd_options) as path,
        ckclient.connect(path) as ck,
        tempfile.TemporaryDirectory() as folder,
    ):
        run(options, ck, compile_c_loop(build, Path(folder)))


if __name__ == "__main__":
    main()
