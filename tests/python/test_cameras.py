"""Pitched uint8 frames in front of a classifier, and docs/examples/cameras.c."""

import contextlib
import os
import re
import subprocess
import time

import numpy as np
import pytest
from support import BUILD, Daemon
from test_onnx import model_of, normal, runtime, saved

import ckclient

MEAN = np.float32([0.485, 0.456, 0.406]).reshape(3, 1, 1) * 255
DEVIATION = np.float32([0.229, 0.224, 0.225]).reshape(3, 1, 1) * 255
SIDE, CAMERAS = 16, 16
PORTS = "(float[n, 3, h, w] image) => (float[n, 3] scores) { "
POOLED = "p = GlobalAveragePool(r) scores = Flatten(p) }"
LAYERS = "c = Conv<strides=[2, 2]>(image, filters) r = Relu(c) " + POOLED


def prepared(b, frames):
    image = b.resize(frames.transpose(0, 3, 1, 2), (SIDE, SIDE), mode="linear", dtype="float32")
    return b.map(lambda x, mean, deviation: (x - mean) / deviation, image, MEAN, DEVIATION)


def whole_program(ck, path):
    b = ck.builder()
    frames = b.input("frames", "uint8", [1, b.size("height", 99), b.size("width", 99), 3])
    b.output("scores", b.call(ck.load_onnx(path), image=prepared(b, frames))["scores"])
    return b.build()


def pitched_frame(ck, height, width, seed):
    rows = ck.array(np.random.default_rng(seed).integers(0, 256, (height, 256), np.uint8))
    return rows[:, : width * 3].reshape(1, height, width, 3)


def expected(frame):
    text = """(uint8[1, h, w, 3] frames) => (float[1, 3] scores) {
        t = Transpose<perm=[0, 3, 1, 2]>(frames) f = Cast<to=1>(t)
        s = Resize<mode="linear">(f, , , sizes) d = Sub(s, mean) image = Div(d, deviation) """
    weights = {"mean": MEAN, "deviation": DEVIATION, "sizes": [1, 3, SIDE, SIDE]}
    model = model_of(text + LAYERS, filters=normal(3, 3, 3, 3), **weights)
    return runtime.InferenceSession(model.SerializeToString()).run(None, {"frames": frame})[0]


@pytest.fixture
def classifier(tmp_path):
    return saved(tmp_path, model_of(PORTS + LAYERS, filters=normal(3, 3, 3, 3)))


@pytest.mark.parametrize("target", [None, "sm_90a"], ids=["cpu", "simt"])
def test_cameras_of_different_sizes_share_a_batch(classifier, target):
    if target and not (BUILD / "lib/ckd/ckd-simt.so").exists():
        pytest.skip("the emulator was not built")
    with Daemon(target) as daemon, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(ckclient.connect(daemon.socket)) for _ in range(4)]
        whole_program(clients[0], classifier).publish("classifier")
        frames = [pitched_frame(ck, 30 + i // 2, 41 - i // 2, i) for i, ck in enumerate(clients)]
        runs = [ck.open("classifier").bind(frames=x) for ck, x in zip(clients, frames, strict=True)]
        with daemon.stopped():
            tickets = [run.submit() for run in runs]
        for run, ticket, frame in zip(runs, tickets, frames, strict=True):
            np.testing.assert_allclose(run.wait(ticket)["scores"], expected(frame), 1e-4)
        assert clients[0].info().devices[0].batches <= 2


def test_frames_reach_a_published_classifier_through_device_memory(ck, classifier):
    ck.load_onnx(classifier).publish("bare")
    b, frame = ck.builder(), pitched_frame(ck, 30, 41, 0)
    b.output("image", prepared(b, b.input("frames", "uint8", frame.shape)))
    first = b.build().bind("device", frames=frame)
    second = ck.open("bare").bind(image=first.outputs["image"])
    first.submit()
    np.testing.assert_allclose(second()["scores"], expected(frame), 1e-4)


def start_example(daemon, folder, seconds):
    """Its classifier names the strongest channel."""
    model = saved(folder, model_of(PORTS + "r = Relu(image) " + POOLED))
    return subprocess.Popen(
        [BUILD / "examples/cameras", model, str(seconds)],
        env=os.environ | {"CKD_SOCKET": str(daemon.socket)},
        stdout=subprocess.PIPE,
        text=True,
    )


def test_the_example_classifies_or_drops_each_frame(own_daemon, tmp_path):
    with start_example(own_daemon, tmp_path, 2) as example:
        lines = []
        while sum("is on" in each for each in lines) < CAMERAS:
            lines.append(example.stdout.readline())
            assert lines[-1]
        with own_daemon.stopped():
            time.sleep(3 / 30)  # every frame that waits meanwhile passes its deadline
        output = "".join(lines) + example.stdout.read()
    assert example.returncode == 0
    pattern = r"camera +(\d+) saw class (\d+): (\d+) frames classified, (\d+) dropped"
    camera, seen, classified, dropped = np.array(re.findall(pattern, output), int).T
    assert sorted(camera) == list(range(CAMERAS))
    assert (seen == camera % 3).all()
    assert (classified + dropped == 60).all()
    assert dropped.any()
    with ckclient.connect(own_daemon.socket) as ck:
        assert ck.info().devices[0].runs == CAMERAS + classified.sum()  # a dropped one never ran
