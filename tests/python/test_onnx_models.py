"""Real models against ONNX Runtime. The hub's MiniLM always runs, if it can be fetched.
CKD_TEST_ONNX_MODELS names a folder to export the others to."""

import collections
import contextlib
import os
import warnings

import numpy as np
import onnx_models
import pytest

import ckclient

runtime = pytest.importorskip("onnxruntime")
FOLDER = os.environ.get("CKD_TEST_ONNX_MODELS")
NAMES = [name for name in onnx_models.NAMES if FOLDER or name.endswith(".hub")]
ENCODERS = [name for name in NAMES if name.startswith("minilm")]


def path_of(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return onnx_models.prepare(FOLDER, name)
        except OSError as error:
            pytest.skip(f"{name} cannot be fetched: {error}")


def assert_near(got, want, tolerance=1e-4):
    for one, other in zip(got.values(), want, strict=True):
        np.testing.assert_allclose(one, other, 0, tolerance * abs(other).max(), strict=True)


@pytest.mark.parametrize("name", NAMES)
def test_it_agrees_with_onnx_runtime(name, ck):
    path = path_of(name)
    model, session = ck.load_onnx(path), runtime.InferenceSession(path)
    for batch, length in (1, 5), (3, 17):
        inputs = onnx_models.inputs(name, batch, length, seed=1)
        assert_near(model(**inputs), session.run(None, inputs))


@pytest.mark.parametrize("name", ENCODERS)
def test_an_encoder_is_fused_when_converted(name, ck):
    inputs = onnx_models.inputs(name, 2, 6)
    model = ck.load_onnx(path_of(name), dtype="float16", sample=inputs)
    assert 0 < max(model.conversion.output_errors.values()) < 0.01
    steps = model.explain("device", **inputs).steps
    counts = collections.Counter(each.op for each in steps)
    assert (counts["gemm"], counts["attention"], counts["norm"]) == (24, 6, 13)
    assert len(steps) <= 53
    assert sum("gelu" in each.fused for each in steps) == 6
    for each in steps:
        assert each.op not in ("gemm", "attention", "norm") or each.operands[0].type == "f16"
        assert each.op != "attention" or each.operands[3].shape == (2, 1, 1, 6)


@pytest.mark.parametrize("name", ENCODERS)
def test_clients_with_mixed_lengths_share_a_batch(name, own_daemon):
    path = path_of(name)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(ckclient.connect(own_daemon.socket)) for _ in range(16)]
        clients[0].load_onnx(path).publish("encoder")
        inputs = [onnx_models.inputs(name, 1, 3 + i, seed=i) for i in range(16)]
        runs = [
            ck.open("encoder").bind(**{key: ck.array(each) for key, each in given.items()})
            for ck, given in zip(clients, inputs, strict=True)
        ]
        with own_daemon.stopped():
            tickets = [run.submit() for run in runs]
        session = runtime.InferenceSession(path)
        for run, ticket, given in zip(runs, tickets, inputs, strict=True):
            assert_near(run.wait(ticket), session.run(None, given))
        device = clients[0].info().devices[0]
        assert device.runs == 16
        assert device.batches <= 2
