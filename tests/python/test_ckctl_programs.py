"""ckctl on published programs, with NumPy as the judge of its .npy files."""

import json
import subprocess

import numpy as np
import pytest
from support import BUILD, Daemon, check, whole

import ckclient

W, X = whole(8, 4), whole(3, 8)
HOSTILE = "y\x1b[2J\u009b"


def publish_copy(ck, dtype, shape, name="x"):
    b = ck.builder()
    b.output("y" if name == "x" else name, b.input("x", dtype, shape))
    return b.build().publish("copy")


@pytest.fixture(scope="module")
def daemon():
    with Daemon() as running, ckclient.connect(running.socket) as ck:
        b = ck.builder()
        b.output("y", b.gemm(b.input("x", "float32", [b.size("rows", 64), 8]), W))
        b.build().publish("layer", readers="all")
        yield running


@pytest.fixture
def ckctl(daemon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        command = [BUILD / "bin/ckctl", "--socket", daemon.socket, *line.split()]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout) if "--json" in line else done.stdout + done.stderr

    return run


@pytest.mark.parametrize(
    "array",
    [
        *(whole(2, 3, dtype=dtype) for dtype in "efdbhiqBHIQ?"),
        np.asfortranarray(whole(2, 3, 4)),
        np.array(np.inf),
        whole(5),
        whole(0, 3),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_arrays_come_back_as_they_went(ck, ckctl, array):
    publish_copy(ck, array.dtype, array.shape)
    np.save("x.npy", array)
    ckctl("run copy --input x=x.npy --output y=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), array, strict=True)


def test_f32_stands_in_for_types_that_npy_lacks(ck, ckctl):
    publish_copy(ck, "bfloat16", X.shape)
    np.save("x.npy", X + np.float32(2**-12) * X)
    ckctl("run copy --input x=x.npy --output y=y.npy --memory device")
    check(np.load("y.npy"), X)


def test_outputs_are_summarised(ckctl):
    np.save("x.npy", X)
    assert ckctl("run layer --input x=x.npy").startswith("y: f32[3, 4], starting ")
    assert ckctl("run layer --input x=x.npy --json")["outputs"] == [
        {"name": "y", "type": "f32", "shape": [3, 4], "first": (X @ W).ravel()[:8].tolist()}
    ]


def test_a_plan_needs_no_input(ckctl):
    assert "gemm f32[1,8]* f32[8,4] -> f32[1,4]*  cpu_sgemm" in ckctl("run layer --plan")
    (step,) = ckctl("run layer --plan --size rows=16 --json")["plan"]["steps"]
    assert (step["op"], step["origin"], step["results"][0]["shape"]) == ("gemm", 0, [16, 4])


@pytest.mark.parametrize(
    ("line", "status", "says"),
    [
        ("run", 2, "name a program"),
        ("run layer --input x", 2, "--input takes NAME=VALUE"),
        ("run nothing", 1, "is published as nothing"),
        ("run layer", 1, "input x is missing"),
        ("run layer --input z=x.npy", 1, "no input named z"),
        ("run layer --input x=x.npy --output x=y.npy", 1, "no output named x"),
        ("run layer --input x=absent.npy", 1, "absent.npy: cannot open it"),
        ("run layer --input x=x.npy --output y=absent/y.npy", 1, "y.npy: cannot write it"),
        ("run layer --input x=double.npy", 1, "f64"),
        ("run layer --input x=x.npy --size rows=2", 1, "makes rows 2, but input x has 3"),
        ("run layer --plan --size rows=65", 1, "from 0 to 64"),
        ("run layer --plan --size batch=1", 1, "no size named batch"),
        ("unpublish nothing", 1, "is published as nothing"),
    ],
)
def test_mistakes(ckctl, line, status, says):
    np.save("x.npy", X)
    np.save("double.npy", X.astype(float))
    assert says in ckctl(line, status)


@pytest.mark.parametrize(
    ("good", "bad", "says"),
    [
        (b"NUMPY", b"NUMPZ", "not a .npy file"),
        (b"NUMPY\x01", b"NUMPY\x09", "version 9"),
        (b"\x00v\x00", b"\x00v\x7f", "header is cut short"),
        (b"<f4", b">f4", "its type is '>f4'"),
        (b"(3, 8)", b"(4, 8)", "ends before the 128 bytes"),
        (b"(3, 8)", b"(-3,8)", "axis 0 of its shape"),
        (b"(3, 8)", b"(3, 8 ", "axis 2 of its shape"),
        (b"shape", b"shope", "has no shape"),
        (b"(3, 8), }" + b" " * 11, b"(1,1,1,1,1,1,1,1,1)}", "more than 8 axes"),
    ],
)
def test_a_bad_file(ckctl, tmp_path, good, bad, says):
    path = tmp_path / "x.npy"
    np.save(path, X)
    path.write_bytes(path.read_bytes().replace(good, bad, 1))
    assert says in ckctl("run layer --input x=x.npy", 1)


def test_status_and_unpublish(ck, ckctl):
    reference = publish_copy(ck, "int8", [2], HOSTILE)
    text = ckctl("status")
    assert f"program {reference} (current, loaded)" in text
    assert "input      x: f32[rows, 8]" in text
    for each in text, ckctl("run copy --plan --output y=y.npy", 1), ckctl("run copy --plan"):
        assert each.replace("\n", "").isprintable()
    assert r"output     y\x1b[2J\xc2\x9b: i8[2]" in text
    ckctl("unpublish copy")
    (version,) = ckctl("status --json")["published"]
    assert (version["name"], version["readers"]) == ("layer", "all")
    assert version["sizes"] == [{"name": "rows", "max": 64}]
    assert version["outputs"] == [{"name": "y", "type": "f32", "shape": ["rows", 4]}]
