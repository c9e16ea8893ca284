"""ckctl tune on a published program. The emulated GPU's timings mean nothing."""

import numpy as np
from ckctl import ckctl
from support import Daemon, whole

import ckclient


def publish_layers(ck):
    """Three products, of which two are one problem."""
    b = ck.builder()
    x = b.input("x", "float16", [b.size("batch", 16), b.size("length", 200), 32])
    for width, activation in (32, "relu"), (32, "relu"), (16, None):
        x = b.gemm(x, whole(32, width, dtype=np.float16), activation=activation)
    b.output("y", x)
    b.build().publish("layers")


def test_sizes_are_typical_unless_given(own_daemon):
    def cases(*sizes):
        report = ckctl(own_daemon, "tune", "layers", "--json", *sizes)
        return [(each["sizes"]["batch"], each["sizes"]["length"]) for each in report["cases"]]

    with ckclient.connect(own_daemon.socket) as ck:
        publish_layers(ck)
    assert cases() == [(1, 128), (8, 128), (16, 128)]
    assert cases("--size", "batch=2,3", "--size", "length=5,7") == [(2, 5), (2, 7), (3, 5), (3, 7)]
    assert "batch=1 length=128: nothing to tune" in ckctl(own_daemon, "tune", "layers")
    for words, status, says in (
        (["layers", "--size", "batch=17"], 1, "batch takes a whole number from 1 to 16"),
        (["layers", "--size", "rows=1"], 1, "no size named rows"),
        (["absent"], 1, "absent"),
        (["-m", "8", "--size", "batch=1"], 2, "--size is for a published program"),
        (["layers", "--type", "bf16"], 2, "options do not apply"),
        (["model.onnx"], 2, "ckctl publish"),
    ):
        assert says in ckctl(own_daemon, "tune", *words, status=status)


def test_each_problem_is_tuned_once_and_its_winner_serves(tmp_path):
    with Daemon("gfx1100", "--tune-after", "never") as daemon:
        with ckclient.connect(daemon.socket) as ck:
            publish_layers(ck)
        sizes = "--size", "batch=1", "--size", "length=8", "--json"
        (case,) = ckctl(daemon, "tune", "layers", "--budget", 1200, *sizes)["cases"]
        problems = case["problems"]
        assert [each["problem"].split()[2] for each in problems] == ["8x32x32", "8x16x32"]

        ckctl(daemon, "tune", "--export", tmp_path / "choices.json")
        assert all(each["problem"] in (tmp_path / "choices.json").read_text() for each in problems)
        first, last = (
            next(one["kernel"] for one in each["candidates"] if one["chosen"]) for each in problems
        )
        steps = ckctl(daemon, "run", "layers", "--plan", *sizes)["plan"]["steps"]
        assert [each["kernel"] for each in steps if each["op"] == "gemm"] == [first, first, last]
