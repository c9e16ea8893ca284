"""PyTorch's side: CUDA graphs whose inputs and outputs are in pinned host memory, and MPS."""

import contextlib
import functools
import os
import random
import subprocess
import tempfile
from pathlib import Path

import torch
from nets import models
from nets.crew import Worker
from nets.report import ON_GPU
from nets.texts import LENGTHS

BUCKETS = range(32, 257, 32)


def captured(forward, inputs, device, shared=None):
    """A function that copies its `inputs` up, runs the model, and gives the result.

    Graphs that never run together may have one `shared` stream and pool of memory.
    """
    if device == "cpu":
        request = functools.partial(forward, *inputs)
        request.inputs = inputs
        request()
        return request
    inputs = [each.pin_memory() for each in inputs]
    resident = [each.cuda() for each in inputs]
    stream, pool = shared or (torch.cuda.Stream(), None)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            result = forward(*resident)
    torch.cuda.synchronize()
    output = torch.empty(result.shape, dtype=result.dtype).pin_memory()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool, stream=stream):
        for there, here in zip(resident, inputs, strict=True):
            there.copy_(here, non_blocking=True)
        output.copy_(forward(*resident), non_blocking=True)
    wait = torch.cuda.current_stream().synchronize

    def request():
        graph.replay()
        wait()
        return output

    request.inputs, request.resident = inputs, resident  # the graph holds only their addresses
    return request


def in_mode(model, mode, device, dynamic=False):
    if mode == "eager":
        return model
    torch.compiler.reset()
    torch._inductor.config.freezing = True  # folds batch norm, as a careful user would have it
    backend = "inductor" if device == "cuda" else "eager"
    return torch.compile(model, backend=backend, dynamic=dynamic)


class Peer(Worker):
    def __init__(self, name, device, small):
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = True
        self.device = device
        self.model = models.make(name, device, small)
        self.requests = {}

    def prepare(self, mode, batch):
        x = torch.randn(self.model.shape(batch)).to(self.model.dtype)
        self.requests[mode] = captured(in_mode(self.model, mode, self.device), [x], self.device)

    def prepare_buckets(self, mode):
        forward, graphs = in_mode(self.model, mode, self.device, dynamic=True), {}
        for bucket in BUCKETS:
            x = torch.randn(self.model.shape(1, bucket)).to(self.model.dtype)
            mask = torch.zeros(1, 1, 1, bucket, dtype=self.model.dtype)
            mask[..., bucket - 16 :] = -torch.inf
            graphs[bucket] = captured(forward, [x, mask], self.device)
        draw, step = random.Random(os.getpid()), BUCKETS.step
        self.requests[mode] = lambda: graphs[-(-draw.choice(LENGTHS) // step) * step]()


@contextlib.contextmanager
def mps(folder):
    """A private MPS daemon. It gives the environment that its clients need; they must end first."""
    names = {"CUDA_MPS_PIPE_DIRECTORY": "mps", "CUDA_MPS_LOG_DIRECTORY": "mps-log"}
    environment = {key: str(Path(folder, name)) for key, name in names.items()}
    for path in environment.values():
        Path(path).mkdir(exist_ok=True)

    def control(*options, command=""):
        return subprocess.run(
            ["nvidia-cuda-mps-control", *options],
            input=command,
            env=os.environ | environment,
            stdout=subprocess.PIPE if command else subprocess.DEVNULL,
            text=True,
            timeout=30,
            check=True,
        ).stdout

    def count_clients():
        servers = control(command="get_server_list\n").split()
        return sum(len(control(command=f"get_client_list {pid}\n").split()) for pid in servers)

    control("-d")
    try:
        yield environment, count_clients
    finally:
        control(command="quit\n")


@contextlib.contextmanager
def mps_if_on_gpu(clients):
    """As mps(). A rehearsal has no MPS, and counts that many clients."""
    if not ON_GPU:
        yield {}, lambda: clients
        return
    with tempfile.TemporaryDirectory() as folder, mps(folder) as found:
        yield found
