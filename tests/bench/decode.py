#!/usr/bin/env python3
"""Decodes with docs/examples/generate.py, in Llama-3.2-1B's shape with random bf16 weights.

It reports one stream's share of the memory bandwidth, and the tokens a second of 16 processes over
those of one. Without a GPU it is only a rehearsal, on a tiny shape.
"""

import argparse
import itertools
import json
import os
import runpy
import shutil
import time
from pathlib import Path

import ml_dtypes
import numpy as np
from daemon import await_compiler, private_daemon
from nets.crew import Crew, Worker

import ckclient

EXAMPLE = Path(__file__).resolve().parent / "../../docs/examples/generate.py"
ON_GPU = shutil.which("nvidia-smi") is not None
PROCESSES = 16 if ON_GPU else 3
PROMPT, STEPS = (512, 32) if ON_GPU else (8, 4)  # a stream then starts again from its prompt
CONFIG = {
    "hidden_size": 2048 if ON_GPU else 64,
    "intermediate_size": 8192 if ON_GPU else 128,
    "num_hidden_layers": 16 if ON_GPU else 2,
    "num_attention_heads": 32 if ON_GPU else 4,
    "num_key_value_heads": 8 if ON_GPU else 2,
    "vocab_size": 128256 if ON_GPU else 300,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
}
TARGETS = {"share of bandwidth": (0.5, 0.78), "many over one": (10, 14)}
COPY_BYTES = 1 << 30 if ON_GPU else 1 << 20
BF16 = np.dtype(ml_dtypes.bfloat16)


def random_weights():
    """Each is another window on one pool, since drawing them all would take half a minute."""
    width, inner, words = (CONFIG[f"{each}_size"] for each in ("hidden", "intermediate", "vocab"))
    narrow = width * CONFIG["num_key_value_heads"] // CONFIG["num_attention_heads"]
    draw = np.random.default_rng(0)
    block = (draw.standard_normal(4_000_037, np.float32) / np.sqrt(width)).astype(BF16)
    pool = np.resize(block, max(words, inner) * width + len(block))

    def matrix(rows, columns):
        return pool[draw.integers(len(block)) :][: rows * columns].reshape(rows, columns)

    weights = {"model.embed_tokens": matrix(words, width), "model.norm": np.ones(width, BF16)}
    for layer in range(CONFIG["num_hidden_layers"]):
        parts = {
            "input_layernorm": np.ones(width, BF16),
            "self_attn.q_proj": matrix(width, width),
            "self_attn.k_proj": matrix(narrow, width),
            "self_attn.v_proj": matrix(narrow, width),
            "self_attn.o_proj": matrix(width, width),
            "post_attention_layernorm": np.ones(width, BF16),
            "mlp.gate_proj": matrix(inner, width),
            "mlp.up_proj": matrix(inner, width),
            "mlp.down_proj": matrix(width, inner),
        }
        weights |= {f"model.layers.{layer}.{name}": each for name, each in parts.items()}
    return {f"{name}.weight": each for name, each in weights.items()}


class Decoder(Worker):
    """A request is one token, which the next request feeds back."""

    def __init__(self, make_stream, ck, program):
        self.stream = make_stream(ck, program)
        prompt = np.random.default_rng(os.getpid()).integers(CONFIG["vocab_size"], size=PROMPT)
        self.first = next(self.stream.generate(prompt))
        self.positions = itertools.cycle(range(PROMPT, PROMPT + STEPS))
        self.requests = {"decode": self.decode}

    def decode(self):
        stream, position = self.stream, next(self.positions)
        stream.start[0] = position
        if position == PROMPT:
            stream.token[0] = self.first
        stream.token[0] = stream.step()["next"][0]

    def explain(self):
        return str(self.stream.step.explain())


def copy_bandwidth(ck):
    """In bytes a second, read and written, by a map: the copy kernel is a tenth slower."""
    b = ck.builder()
    b.output("y", b.map(lambda x: -x, b.input("x", "float32", [COPY_BYTES // 4])))
    run = b.build().bind("device", x=ck.zeros(COPY_BYTES // 4, memory="device"))
    run()
    await_compiler(ck)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        run.wait([run.submit() for _ in range(8)][-1])
        times.append((time.perf_counter() - start) / 8)
    return 2 * COPY_BYTES / min(times)


def measure(ck, crew, count, seconds):
    """Once the load needs no more kernels."""
    for _ in range(4):
        crew.measure("decode", 0.1, count)
        if not await_compiler(ck):
            break
    before = ck.info().devices[0]
    found = crew.measure("decode", seconds, count)
    after = ck.info().devices[0]
    batch = (after.runs - before.runs) / (after.batches - before.batches)
    return {
        "tokens a second": found.rate,
        "p50 ms": found.p50_ms,
        "p99 ms": found.p99_ms,
        "batch": batch,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1 if ON_GPU else 0.2, help="of each load")
    parser.add_argument("--peak", type=float, metavar="GB/S", help="by default, that of a copy")
    parser.add_argument("--explain", action="store_true", help="also time each step of a token")
    parser.add_argument("--example", type=Path, default=EXAMPLE, help="a copy of generate.py")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("ckd_options", nargs="*", help="after --")
    options = parser.parse_args()
    example = runpy.run_path(str(options.example))
    figures, start = {}, time.monotonic()

    def report(name, figure):
        figures[name] = figure
        parts = figure if isinstance(figure, dict) else {"": figure}
        text = "  ".join(f"{key} {value:.5g}" for key, value in parts.items())
        target = "  (must {}, goal {})".format(*TARGETS[name]) if name in TARGETS else ""
        print(f"{time.monotonic() - start:4.0f} s  {name:20} {text}{target}", flush=True)
        if options.json:
            options.json.write_text(json.dumps(figures, indent=1))

    build = Path(ckclient.__file__).parents[2]
    with (
        private_daemon(build, options.ckd_options) as socket,
        ckclient.connect(socket) as ck,
    ):
        weights = random_weights()
        program = example["build"](ck, CONFIG, weights, PROMPT + STEPS)
        # A step reads every weight once, the embeddings as the head, and the prompt's cache.
        layers, heads, _, dim = program.shapes["cache"]
        read = sum(each.nbytes for each in weights.values()) + layers * heads * PROMPT * dim * 2
        report("GB a token", read / 1e9)
        report("GB/s at most", options.peak or copy_bandwidth(ck) / 1e9)
        with Crew(PROCESSES, Decoder, example["Stream"], ck, program) as crew:
            crew.collect()
            report("one", measure(ck, crew, 1, options.seconds))
            rate = figures["one"]["tokens a second"]
            report("share of bandwidth", rate * read / 1e9 / figures["GB/s at most"])
            report("many", measure(ck, crew, PROCESSES, options.seconds))
            report("many over one", figures["many"]["tokens a second"] / rate)
            if options.explain:
                print(crew.ask("explain", count=1)[0])


if __name__ == "__main__":
    main()
