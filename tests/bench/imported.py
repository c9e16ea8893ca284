#!/usr/bin/env python3
"""ONNX models on ckd: against the same networks built by hand, or against ONNX Runtime's cpu.

By default it exports BERT and ResNet-50, and times each beside the builder's version, with tensors
on the device. Without a GPU that is only a rehearsal, on small networks.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from daemon import await_compiler, private_daemon

import ckclient

ON_GPU = shutil.which("nvidia-smi") is not None
TURNS = 7


def best_times(sides, repeats):
    """In microseconds. The sides take turns, since a GPU's clock drifts."""
    best = [float("inf")] * len(sides)
    for _ in range(TURNS):
        for i, side in enumerate(sides):
            start = time.perf_counter()
            for _ in range(repeats):
                side()
            best[i] = min(best[i], (time.perf_counter() - start) / repeats * 1e6)
    return best


def export(model, name, path):
    import torch

    axes = {0: "batch", 1: "length"} if name == "bert" else {0: "batch"}
    example = torch.randn(model.shape(1, 8) if name == "bert" else model.shape(1))
    torch.onnx.export(
        model,
        (example.to(model.dtype),),
        path,
        input_names=["x"],
        output_names=["y"],
        dynamic_axes={"x": axes},
        dynamo=False,
    )


def against_the_builder(ck, folder):
    from nets import models

    for name in "bert", "resnet":
        model = models.make(name, "cpu", small=not ON_GPU)
        export(model, name, folder / f"{name}.onnx")
        b = ck.builder()
        b.output("y", model.describe(b))
        programs = ck.load_onnx(folder / f"{name}.onnx"), b.build()
        for batch in 1, 16:
            x = np.random.default_rng(0).standard_normal(model.shape(batch)).astype(np.float16)
            runs = [each.bind("device", x=ck.array(x, memory="device")) for each in programs]
            ours, built = (each(x=x)["y"].astype(float) for each in programs)
            best_times(runs, 3)
            await_compiler(ck)
            times = best_times(runs, 20 if ON_GPU else 1)
            steps = [len(each.explain().steps) for each in runs]
            yield (
                f"{name}, batch {batch}",
                {
                    "imported_us": times[0],
                    "built_us": times[1],
                    "speed": times[1] / times[0],
                    "extra_steps": steps[0] - steps[1],
                    "difference": abs(ours - built).max() / abs(built).max(),
                },
            )


def against_onnx_runtime(ck, folder, names, dtype):
    import onnxruntime

    sys.path.append(str(Path(__file__).parents[1] / "python"))
    import onnx_models

    for name in names:
        path, inputs = onnx_models.prepare(folder, name), onnx_models.inputs(name, 1, 64)
        program, session = ck.load_onnx(path, dtype=dtype), onnxruntime.InferenceSession(path)
        pairs = zip(program(**inputs).values(), session.run(None, inputs), strict=True)
        difference = max(abs(got - want).max() / abs(want).max() for got, want in pairs)
        # ONNX Runtime's threads spin after a run, so the sides do not take turns.
        [ours] = best_times([lambda: program(**inputs)], 1)  # noqa: B023
        [peer] = best_times([lambda: session.run(None, inputs)], 1)  # noqa: B023
        yield name, {"ckd_us": ours, "onnxruntime_cpu_us": peer, "difference": float(difference)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", help="as tests/python/onnx_models.py names them")
    parser.add_argument("--dtype", help="convert those to float16 or bfloat16")
    parser.add_argument("--folder", type=Path, help="where exports are kept")
    parser.add_argument("--json", type=Path)
    parser.add_argument("daemon_options", nargs="*", help="after --")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    figures = {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        private_daemon(Path(ckclient.__file__).parents[2], options.daemon_options) as socket,
        ckclient.connect(socket) as ck,
    ):
        folder = options.folder or Path(scratch)
        for name, figure in (
            against_onnx_runtime(ck, folder, options.models, options.dtype)
            if options.models
            else against_the_builder(ck, folder)
        ):
            figures[name] = figure
            print(f"{name:24}", *(f"{key} {n:.4g} " for key, n in figure.items()), flush=True)
            if options.json:
                options.json.write_text(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
