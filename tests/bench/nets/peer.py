"""PyTorch's side: CUDA graphs whose inputs and outputs are in pinned host memory, and MPS."""

import contextlib
import os
import random
import subprocess
from pathlib import Path

import torch
from nets import models
from nets.crew import Worker

LENGTHS = range(16, 257)
BUCKETS = range(32, 257, 32)


def captured(forward, inputs, device):
    """A function that copies the inputs up, runs the model, and waits for the result."""
    if device == "cpu":
        forward(*inputs)
        return lambda: forward(*inputs)
    inputs = [each.pin_memory() for each in inputs]
    resident = [each.cuda() for each in inputs]
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            result = forward(*resident)
    torch.cuda.synchronize()
    output = torch.empty(result.shape, dtype=result.dtype).pin_memory()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        for there, here in zip(resident, inputs, strict=True):
            there.copy_(here, non_blocking=True)
        output.copy_(forward(*resident), non_blocking=True)
    wait = torch.cuda.current_stream().synchronize

    def request():
        graph.replay()
        wait()

    request.buffers = inputs, resident, output  # the graph holds only their addresses
    return request


class Peer(Worker):
    def __init__(self, name, device, small):
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = True
        self.device = device
        self.model = models.make(name, device, small)
        self.requests = {}

    def forward(self, mode, dynamic=False):
        if mode == "eager":
            return self.model
        torch.compiler.reset()
        torch._inductor.config.freezing = True  # folds batch norm, as a careful user would have it
        backend = "inductor" if self.device == "cuda" else "eager"
        return torch.compile(self.model, backend=backend, dynamic=dynamic)

    def prepare(self, mode, batch):
        x = torch.randn(self.model.shape(batch)).to(self.model.dtype)
        self.requests[mode] = captured(self.forward(mode), [x], self.device)

    def prepare_buckets(self, mode):
        forward, graphs = self.forward(mode, dynamic=True), {}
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
