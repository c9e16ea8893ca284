"""Times an op's kernels beside PyTorch's. layout.py is an example of its use.

Each side runs N copies of the op back to back, over tensors of their own that stay on the device:
ckd as one program, and each peer as one CUDA graph. Sets of such copies rotate, so that together
they outgrow the L2 cache. Both sides are timed by the wall clock over queued replays, in turns.
Without a GPU it is only a rehearsal.
"""

import argparse
import dataclasses
import fnmatch
import itertools
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import ml_dtypes
import torch
from daemon import await_compiler, private_daemon

import ckclient

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")

L2_BYTES = torch.cuda.get_device_properties(0).L2_cache_size if ON_GPU else 0
MAX_TENSORS = 128  # of one run
FEWEST_COPIES, ENOUGH_COPIES = 4, 16 if ON_GPU else 4
WARM_ROUNDS = 12  # of all the sets: ckd makes a graph of what it has replayed a few times
CASE_BYTES = 4 << 30  # no more copies than fit this, but for the fewest
WAVE_BYTES = 24 << 30  # of the cases that are open together, so that they compile side by side
WAVE_SETS = 400  # whose tensors stay under the limit on a client's buffers
TOLERANCES = {torch.float64: 1e-10, torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}


@dataclasses.dataclass
class Case:
    """`ours(builder, **tensors)` and each peer, `peer(**tensors)`, give a result or a tuple.

    Tensors are PyTorch's, on DEVICE, and dense in some order of axes, which both sides keep. Our
    results are laid out as the reference's are.
    """

    name: str
    ours: Callable
    peers: dict[str, Callable]  # the fastest counts; one that raises is left out, and reported
    inputs: dict[str, torch.Tensor]  # each copy has its own
    constants: dict[str, torch.Tensor] = dataclasses.field(default_factory=dict)  # all share them
    group: str = "all"
    flops: float = 0  # of one copy; without it, bytes a second are shown
    reference: Callable | None = None  # by default the first peer that works
    tolerance: float | None = None  # of the largest error, over the largest element
    check: Callable | None = None  # check(got, want) raises AssertionError; both are tuples


def randn(*shape, dtype=torch.float16):
    return torch.randn(shape, device=DEVICE).to(dtype)


def to_numpy(tensor):
    name = str(tensor.dtype).removeprefix("torch.")
    if not hasattr(ml_dtypes, name):
        return tensor.cpu().numpy()
    bits = torch.int16 if tensor.itemsize == 2 else torch.uint8
    return tensor.cpu().view(bits).numpy().view(getattr(ml_dtypes, name))


def to_torch(array):
    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name)).to(DEVICE)


def _as_tuple(results):
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def _memory_order(tensor):
    """Its axes, outermost first, and the order that undoes that."""
    order = sorted(range(tensor.ndim), key=lambda axis: -tensor.stride(axis))
    return order, [order.index(axis) for axis in range(tensor.ndim)]


def _on_device(ck, like, dtype):
    order, back = _memory_order(like)
    stored = ck.zeros([like.shape[axis] for axis in order], dtype, memory="device")
    return stored.transpose(*back)


def _copies(tensors, copy_bytes):
    wanted = max(ENOUGH_COPIES, math.ceil(3 * L2_BYTES / max(copy_bytes, 1)))
    most = max(CASE_BYTES // max(copy_bytes, 1), FEWEST_COPIES)
    return min(wanted, most, MAX_TENSORS // tensors)


def _sets(set_bytes, most):
    return min(math.ceil(3 * L2_BYTES / max(set_bytes, 1)) if ON_GPU else 2, most)


def _first_that_works(case):
    for each in [case.reference] if case.reference else case.peers.values():
        try:
            inputs = {name: tensor.clone() for name, tensor in case.inputs.items()}
            return _as_tuple(each(**inputs, **case.constants))
        except RuntimeError as error:
            failure = error
    raise failure


class _Ours:
    def __init__(self, ck, case, most_sets):
        self.case, self.want = case, _first_that_works(case)
        tensors = [*case.inputs.values(), *self.want]
        self.copy_bytes = sum(each.nbytes for each in tensors)
        self.copies = _copies(len(tensors), self.copy_bytes)
        self.sets = _sets(self.copies * self.copy_bytes, most_sets)

        originals = {}
        for name, tensor in case.inputs.items():
            array = to_numpy(tensor)
            originals[name] = _on_device(ck, tensor, array.dtype)
            originals[name][...] = array
        arrays = {name: to_numpy(each) for name, each in case.constants.items()}
        self.runs = [self._bind(ck, originals, arrays, each) for each in range(self.sets)]
        self.turns = itertools.cycle(self.runs)

    def _bind(self, ck, originals, arrays, number):
        """The names make each set a program of its own, so that no two share a batch."""
        b, bound = ck.builder(), {}
        constants = {name: b.constant(each) for name, each in arrays.items()}
        for copy in range(self.copies):
            values = {}
            for name, original in originals.items():
                own = _on_device(ck, self.case.inputs[name], original.dtype)
                bound[f"{name}#{copy}#{number}"] = ck.copy(original, out=own)
                values[name] = b.input(f"{name}#{copy}#{number}", own.dtype, own.shape)
            results = _as_tuple(self.case.ours(b, **values, **constants))
            for at, (result, want) in enumerate(zip(results, self.want, strict=True)):
                b.output(f"{at}#{copy}", result)
                if result.shape == want.shape:
                    bound[f"{at}#{copy}"] = _on_device(ck, want, result.dtype)
        run = b.build().bind("device", **bound)
        run()
        return run

    def replay(self, times):
        self.runs[0].wait([next(self.turns).submit() for _ in range(times)][-1])

    def check(self):
        for run, copy in (self.runs[0], 0), (self.runs[-1], self.copies - 1):
            outputs = (run.outputs[f"{at}#{copy}"] for at in range(len(self.want)))
            got = tuple(to_torch(each.numpy()) for each in outputs)
            if self.case.check:
                self.case.check(got, self.want)
            else:
                for ours, want in zip(got, self.want, strict=True):
                    _compare(ours, want, self.case.tolerance)


def _compare(got, want, tolerance):
    assert got.shape == want.shape, f"the shape is {got.shape}, and should be {want.shape}"
    if not got.is_floating_point():
        wrong = int((got.long() != want.long()).sum())
        assert wrong == 0, f"{wrong} of {got.numel()} elements are wrong"
    elif got.numel():
        allowed = TOLERANCES.get(got.dtype, 0.25) if tolerance is None else tolerance
        wide = torch.float64 if got.dtype == torch.float64 else torch.float32
        got, want = got.to(wide), want.to(wide)
        error, scale = float((got - want).abs().max()), float(want.abs().max())
        assert error <= allowed * scale, (
            f"off by {error:.3g} in {scale:.3g}; {allowed:g} is allowed"
        )


class _Peer:
    def __init__(self, function, case, copies, sets):
        self.kept = []  # the results too, so that each has memory of its own
        self.turns = itertools.cycle([self._record(function, case, copies) for _ in range(sets)])

    def _record(self, function, case, copies):
        inputs = [{k: v.clone() for k, v in case.inputs.items()} for _ in range(copies)]

        def run_all():
            return [function(**each, **case.constants) for each in inputs]

        for _ in range(3):  # libraries choose their kernels
            function(**inputs[0], **case.constants)
        if not ON_GPU:
            return run_all
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self.kept.append((inputs, run_all()))
        return graph.replay

    def replay(self, times):
        for _ in range(times):
            next(self.turns)()
        if ON_GPU:
            torch.cuda.synchronize()


def _seconds(side, replays):
    side.replay(1)  # untimed, since the GPU is slow to change from one process to another
    start = time.perf_counter()
    side.replay(replays)
    return (time.perf_counter() - start) / replays


def _time_in_turns(sides, sets, options):
    """The median seconds of one replay, for each side."""
    replays = {}
    for name, side in sides.items():
        side.replay(WARM_ROUNDS * sets)
        replays[name] = max(2, min(200, round(options.turn_ms / 1000 / _seconds(side, 2))))
    turns = [
        {name: _seconds(side, replays[name]) for name, side in sides.items()}
        for _ in range(options.turns)
    ]
    return {name: statistics.median(turn[name] for turn in turns) for name in sides}


def _measure(ck, ours, options):
    case, peers, problems = ours.case, {}, {}
    for name, function in case.peers.items():
        try:
            peers[name] = _Peer(function, case, ours.copies, ours.sets)
        except RuntimeError as error:
            problems[name] = str(error).strip().splitlines()[0]
    if not peers:
        raise AssertionError(f"no peer works: {problems}")
    before = ck.info().devices[0]
    seconds = _time_in_turns({None: ours, **peers}, ours.sets, options)
    after = ck.info().devices[0]
    assert after.runs - before.runs == after.batches - before.batches, "runs shared a batch"
    kernel = ck.info().last_kernel
    ours.check()
    times = {name: each / ours.copies * 1e6 for name, each in seconds.items()}
    own = times.pop(None)
    best = min(times, key=times.get)
    moved = ours.copy_bytes + sum(each.nbytes for each in case.constants.values())
    return {
        "us": own,
        "peers_us": times,
        "best_peer": best,
        "ratio": times[best] / own,
        "rate": case.flops / own / 1e6 if case.flops else moved / own / 1e3,
        "unit": "TFLOPS" if case.flops else "GB/s",
        "kernel": kernel,
        "copies": ours.copies,
        "sets": ours.sets,
        "fits_l2": ours.sets * ours.copies * ours.copy_bytes < 2 * L2_BYTES,
        "failed_peers": problems,
    }


def _print_row(row):
    if "error" in row:
        print(f"{row['name']:40} WRONG: {row['error']}", flush=True)
        return
    peer = row["best_peer"]
    print(
        f"{row['name']:40} {row['us']:9.2f} {row['peers_us'][peer]:9.2f} {row['ratio']:6.2f}"
        f"{'*' if row['fits_l2'] else ' '} {row['rate']:8.1f} {row['unit']:6} {peer:12}"
        f" {row['kernel']}",
        flush=True,
    )
    for name, why in row["failed_peers"].items():
        print(f"{'':4}without {name}: {why[:120]}")


def _attempt(case, rows, action, *arguments):
    """A wrong result or a refusal ends only its own case."""
    try:
        return action(*arguments)
    except (AssertionError, ckclient.Error) as error:
        if getattr(error, "status", None) == "CK_ERR_DISCONNECTED":
            raise
        rows.append({"name": case.name, "group": case.group, "error": str(error)})
        _print_row(rows[-1])
        return None


def _finish_wave(ck, wave, rows, options):
    for _ in range(4):  # a faster kernel may ask for others
        await_compiler(ck)
        for ours in wave:
            ours.replay(3)
    await_compiler(ck)
    while wave:
        ours = wave.pop(0)
        if figures := _attempt(ours.case, rows, _measure, ck, ours, options):
            rows.append({"name": ours.case.name, "group": ours.case.group, **figures})
            _print_row(rows[-1])


def _run_cases(ck, cases, options):
    print(f"{'':40} {'ckd us':>9} {'peer us':>9} {'ratio':>6}")
    rows, wave = [], []
    for case in cases:
        if not any(fnmatch.fnmatch(text, each) for text, each in _selections(case, options)):
            continue
        if ours := _attempt(case, rows, _Ours, ck, case, options.sets):
            wave.append(ours)
        held = sum((each.sets * each.copies + 1) * each.copy_bytes for each in wave)
        if held > WAVE_BYTES or sum(each.sets for each in wave) > WAVE_SETS:
            _finish_wave(ck, wave, rows, options)
    _finish_wave(ck, wave, rows, options)
    return rows


def _selections(case, options):
    return [(text, each) for each in options.only or ["*"] for text in (case.name, case.group)]


def _summarise(rows, targets):
    groups = {}
    for group in dict.fromkeys(row["group"] for row in rows):
        ratios = [row.get("ratio") for row in rows if row["group"] == group]
        if None in ratios:
            print(f"{group}: no mean, since {ratios.count(None)} of {len(ratios)} are wrong")
            continue
        mean = statistics.geometric_mean(ratios)
        groups[group] = {"geometric_mean": mean, "worst": min(ratios)}
        line = f"{group}: geometric mean {mean:.3f} over {len(ratios)}, worst {min(ratios):.2f}"
        for name, target in zip(("Must", "Goal"), targets.get(group, ()), strict=False):
            groups[group][name.lower()] = target
            line += f"; {name} {target:g} {'met' if mean >= target else 'MISSED'}"
        print(line)
    if any(row.get("fits_l2") for row in rows):
        print("* all the sets come to less than twice the L2 cache")
    return groups


def main(cases, targets=None):
    """`cases(small)` yields Cases, of small sizes if asked. `targets` is {group: (Must, Goal)}.

    A ratio is the best peer's time over ckd's. The exit status is 1 if a result is wrong.
    """
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--only", action="append", metavar="GLOB", help="of names or groups")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--small", action="store_true", default=not ON_GPU)
    parser.add_argument("--sets", type=int, default=32, help="the most sets of copies")
    parser.add_argument("--turns", type=int, default=7 if ON_GPU else 1)
    parser.add_argument("--turn-ms", type=float, default=10 if ON_GPU else 0)
    parser.add_argument("ckd_options", nargs="*", help="after --")
    options = parser.parse_args()

    torch.manual_seed(0)
    build = Path(ckclient.__file__).parents[2]
    with (
        private_daemon(build, options.ckd_options) as path,
        ckclient.connect(path) as ck,
        torch.no_grad(),
    ):
        device = ck.info().devices[0]
        print(f"ckd on {device.name} ({device.backend}); PyTorch {torch.__version__} on {DEVICE}")
        rows = _run_cases(ck, cases(options.small), options)
        if warning := ck.info().devices[0].warning:
            print(f"warning: {warning}")
    groups = _summarise(rows, targets or {})
    if options.json:
        report = {"device": device.name, "torch": torch.__version__, "rows": rows, "groups": groups}
        options.json.write_text(json.dumps(report, indent=1))
    sys.exit(not rows or any("error" in row for row in rows))
