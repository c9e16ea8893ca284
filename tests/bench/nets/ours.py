"""ckd's side: one process publishes a network, and workers open it by name."""

import os
import random

import numpy as np
import torch
from daemon import await_compiler
from nets import models
from nets.crew import Worker
from nets.peer import LENGTHS

import ckclient

EXAMPLES = 4


class Publisher(Worker):
    def __init__(self, socket, name, device, small):
        self.model, self.device = models.make(name, device, small), device
        self.ck = ckclient.connect(socket)
        b = self.ck.builder()
        b.output("y", self.model.describe(b))
        b.build().publish(name)

    def examples(self, lengths):
        """Inputs with their results in fp32, and the error that PyTorch's own precision has."""
        torch.backends.cudnn.allow_tf32 = False
        shapes = [self.model.shape(1, *length) for length in lengths]
        inputs = [torch.randn(each, device=self.device).to(self.model.dtype) for each in shapes]
        narrow = [self.model(x).float() for x in inputs]
        wide = [self.model.float()(x.float()) for x in inputs]
        self.model.to(self.model.dtype)
        return [
            (x.float().cpu().numpy(), y.cpu().numpy(), float((rough - y).norm() / y.norm()))
            for x, rough, y in zip(inputs, narrow, wide, strict=True)
        ]

    def settle(self):
        return await_compiler(self.ck)

    def batch_size(self):
        """The mean since the last call."""
        device = self.ck.info().devices[0]
        runs, batches = getattr(self, "counted", (0, 0))
        self.counted = device.runs, device.batches
        return (device.runs - runs) / max(device.batches - batches, 1)


class Client(Worker):
    def __init__(self, socket, name, examples):
        self.ck = ckclient.connect(socket)
        self.program = self.ck.open(name)
        self.draw = random.Random(os.getpid())
        self.checked = {}
        self.requests = {"fixed": self.bind("fixed", self.draw.choice(examples))}

    def bind(self, load, example):
        x = self.ck.zeros(example[0].shape, self.program.inputs["x"])
        x[...] = example[0]
        run = self.program.bind(x=x)
        self.checked.setdefault(load, []).append((run, *example[1:]))
        return run

    def prepare_ragged(self, examples):
        known = {example[0].shape[1]: self.bind("ragged", example) for example in examples}
        x = self.ck.zeros((1, LENGTHS[-1], examples[0][0].shape[2]), self.program.inputs["x"])
        x[...] = np.random.default_rng().standard_normal(x.shape)
        y = self.ck.zeros(x.shape, x.dtype)
        runs = [known.get(n) or self.program.bind(x=x[:, :n], y=y[:, :n]) for n in LENGTHS]
        self.requests["ragged"] = lambda: self.draw.choice(runs)()

    def set_priority(self, priority):
        self.ck.set_policy(priority=priority)

    def check(self, load):
        """Of what the load has left in the outputs: no more than twice PyTorch's own error."""
        errors = []
        for run, wanted, allowed in self.checked[load]:
            got = np.asarray(run.outputs["y"], np.float32)
            if load == "fixed" or got.any():
                errors.append(float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted)))
                assert errors[-1] <= 2 * allowed, (
                    f"off by {errors[-1]:.3g}, PyTorch by {allowed:.3g}"
                )
        return errors


class Background(Worker):
    """Large GEMMs on the device, two queued at a time."""

    def __init__(self, socket, side):
        self.ck = ckclient.connect(socket)
        self.ck.set_policy(priority="background")
        values = np.random.default_rng(0).standard_normal((side // 8, side), np.float32)
        x = self.ck.zeros((side, side), "float16", memory="device")
        x[...] = np.tile(values.astype("float16"), (8, 1))
        b = self.ck.builder()
        left, right = (b.input(name, "float16", x.shape) for name in "ab")
        b.output("d", b.gemm(left, right.T))
        self.run = b.build().bind("device", a=x, b=x)
        self.ticket = self.run.submit()
        self.requests = {"gemm": self.request}

    def request(self):
        earlier, self.ticket = self.ticket, self.run.submit()
        self.run.wait(earlier)


class Visitor(Worker):
    """Connects, runs a small program that the daemon has not seen, and leaves."""

    def __init__(self, socket):
        self.socket, self.draw = socket, random.Random(os.getpid())
        self.requests = {"visit": self.visit}

    def visit(self):
        side = 8 * self.draw.randrange(2, 64)
        names = self.draw.choices(["relu", "silu", "tanh", "sigmoid", "gelu", "exp"], k=4)

        def chain(value):
            for name in names:
                value = getattr(ckclient.fn, name)(value)
            return value

        with ckclient.connect(self.socket) as ck:
            b = ck.builder()
            x = b.input("x", "float16", (side, side))
            b.output("y", b.map(chain, b.gemm(x, np.ones((side, side), "float16"))))
            b.build()(x=np.zeros((side, side), "float16"))
