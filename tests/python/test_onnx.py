"""Importing ONNX: shape arithmetic, options, files and ckctl."""

import json
import os
import subprocess

import numpy as np
import pytest
from support import BUILD, refused

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def model_of(text, opset=18, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> g {text}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name)
        for name, value in (NUMBERS | weights).items()
        if any(name in node.input for node in model.graph.node)
    )
    return model


def saved(folder, model, **options):
    onnx.save(model, folder / "m.onnx", **options)
    return folder / "m.onnx"


NUMBERS = {"zero": 0, "one": 1, "two": 2, "far": [2**63 - 1], "never": [-(2**63)]} | {
    f"{'m' if n < 0 else 'p'}{abs(n)}": [n] for n in range(-4, 5)
}
ROWS = "(float[n, m] x) => (float y) { s = Shape(x) n = Gather(s, zero) m = Gather(s, one) "
IMAGE = "(float[n, 2, h, w] x) => (float y) { "
FLAT = "all = Shape(c) t = ReduceProd(all) y = Reshape(c, t) }"
DYNAMIC = {
    "a reshape's rest": ROWS + "k = Unsqueeze(m, p0) "
    "t = Concat<axis=0>(m1, k, p1) y = Reshape(x, t) }",
    "a size as a number": ROWS + "f = Cast<to=1>(m) r = Sqrt(f) y = Div(x, r) }",
    "a shape as a tensor": ROWS + "d = Mul(s, m3) e = Add(d, n) y = Cast<to=1>(e) }",
    "sizes compared in a run": ROWS + "e = Less(n, m) z = Neg(x) y = Where(e, x, z) }",
    "the last column": ROWS + "y = Slice(x, m1, far, p1) }",
    "all but the first": ROWS + "y = Slice(x, p1, far, p1) }",
    "at most three": ROWS + "y = Slice(x, p0, p3, p1) }",
    "at most the last three": ROWS + "y = Slice(x, m3, far, p1) }",
    "every other": ROWS + "y = Slice(x, p0, far, p1, p2) }",
    "reversed": ROWS + "y = Slice(x, m1, never, p1, m1) }",
    "as many columns as rows": ROWS + "k = Unsqueeze(n, p0) y = Slice(x, p0, k, p1) }",
    "positions after a cache": ROWS + "e = Add(n, m) r = Range(n, e, one) y = Cast<to=1>(r) }",
    "a falling range": ROWS + "d = Neg(two) r = Range(m, zero, d) y = Cast<to=1>(r) }",
    "a sum of sizes": ROWS + "z = Pad(x, pads) c = Concat<axis=1>(x, z) " + FLAT,
    "tiles": ROWS + "y = Tile(x, s) }",
    "a triangle": ROWS + "y = Trilu<upper=0>(x, one) }",
    "indices that transpose": ROWS + "a = Range(zero, n, one) b = Range(zero, m, one) "
    "c = Mul(a, m) d = Unsqueeze(b, p1) i = Add(c, d) f = Reshape(x, m1) y = Gather(f, i) }",
    "indices that repeat": ROWS + "a = Range(zero, n, one) b = Unsqueeze(a, p1) "
    "i = Expand(b, s) y = Gather(x, i) }",
    "a branch on the rank": ROWS + "r = Size(s) e = Equal(r, two) y = If(e) "
    "<then_branch = a () => (float u) { u = Neg(x) }, "
    "else_branch = b () => (float v) { v = Abs(x) }> }",
    "strides": IMAGE + "c = Conv<strides=[2, 3], pads=[1, 2, 1, 1]>(x, filters) " + FLAT,
    "a depthwise convolution": IMAGE + "c = Conv<group=2, pads=[1, 1, 1, 1]>(x, planes) " + FLAT,
    "a transposed convolution": IMAGE + "c = ConvTranspose<strides=[2, 2]>(x, filters) " + FLAT,
    "a partial window": IMAGE + "c = MaxPool<kernel_shape=[2, 2], strides=[2, 2], "
    "pads=[1, 0, 1, 1], ceil_mode=1>(x) " + FLAT,
    "a divisor that another quotient gives": ROWS + "a = Add(m, p4) b = Div(a, two) "
    "c = Add(m, two) d = Div(c, two) e = Div(m, d) k = Unsqueeze(e, p0) y = Slice(x, p0, k, p1) }",
    "a product of sums": IMAGE + "c = Pad(x, margins) " + FLAT,
    "a scale": IMAGE + 'c = Resize(x, "", scales) ' + FLAT,
    "a square's side": ROWS + "r = Pow(nine, half) q = Sqrt(nine) t = Add(r, q) k = Cast<to=7>(t) "
    "u = Expand(k, p2) y = Tile(x, u) }",
}  # fmt: skip
WEIGHTS = {
    "pads": [0, 1, 0, 2],
    "filters": normal(2, 2, 3, 3),
    "planes": normal(2, 1, 3, 3),
    "scales": np.float32([1, 1, 2, 1.5]),
    "margins": [1, 0, 1, 1, 0, 0, 0, 1],
    "nine": np.float32(9),
    "half": np.float32(0.5),
}


@pytest.mark.parametrize("name", DYNAMIC)
def test_one_program_serves_every_shape(name, ck, tmp_path):
    model = model_of(DYNAMIC[name], **WEIGHTS)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    path = saved(tmp_path, model)
    program, session = ck.load_onnx(path), runtime.InferenceSession(path)
    for rows, columns in [(1, 1), (2, 7), (5, 2), (70, 66)]:
        x = normal(rows, columns) if "[n, m]" in DYNAMIC[name] else normal(2, 2, rows, columns)
        want = session.run(None, {"x": x})[0]
        np.testing.assert_allclose(program(x=x)["y"], want, 1e-5, 1e-5, strict=True)


def test_a_bound_from_the_end_that_is_0_is_refused(ck, tmp_path):
    text = "(float[m] x) => (float[k] y) { s = Shape(x) "
    text += "k = Div(s, p4) e = Neg(k) y = Slice(x, p0, e) }"
    program = ck.load_onnx(saved(tmp_path, model_of(text)))
    np.testing.assert_array_equal(program(x=normal(9))["y"], normal(9)[:-2])
    with refused("which is negative"):
        program(x=normal(3))


CUBIC = {
    "scales": ("cubic_coeff_a=-0.5, exclude_outside=1", "scales"),
    "sizes": ("exclude_outside=0", '"", sizes'),
}
COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "asymmetric",
    "align_corners",
]


@pytest.mark.parametrize("given", CUBIC)
@pytest.mark.parametrize("mode", COORDINATES)
def test_a_cubic_resize_serves_every_shape(mode, given, ck, tmp_path):
    options, operands = CUBIC[given]
    text = f"""(float[n, 2, h, w] x) => (float[n, 2, i, j] y) {{ s = Shape(x) sizes = Add(s, growth)
        y = Resize<mode="cubic", coordinate_transformation_mode="{mode}", {options}>
            (x, "", {operands}) }}"""
    scales = np.float32([1, 1, 1.5, 0.75])
    path = saved(tmp_path, model_of(text, 19, scales=scales, growth=[0, 0, 3, -1]))
    program, session = ck.load_onnx(path), runtime.InferenceSession(path)
    # Small, since ONNX Runtime places its taps in fp32.
    for rows, columns in [(1, 2), (2, 7), (5, 3), (11, 9)]:
        x = normal(2, 2, rows, columns)
        want = session.run(None, {"x": x})[0]
        np.testing.assert_allclose(program(x=x)["y"], want, 1e-5, 1e-5, strict=True)


STRIDES = (
    "a = MaxPool<kernel_shape=[3], strides=[2]>(x) c = MaxPool<kernel_shape=[4], strides=[3]>(a) "
)
# (m - 9) / 6 + 1 is the length after both.
SHORTER = (
    "s = Shape(x) m = Gather(s, p2) d = Div(m, p3) e = Sub(d, p3) f = Div(e, p2) l = Add(f, p1) "
)


@pytest.mark.parametrize("both", [STRIDES + SHORTER, SHORTER + STRIDES], ids=["after", "before"])
def test_a_length_is_known_however_it_was_reached(both, ck, tmp_path):
    # Expand's shape is compared with -1, as PyTorch exports it.
    text = f"""(float[1, 6, m] x) => (float[6, k] y) {{ {both}
        t = Concat<axis=0>(m1, l) r = Reshape(c, t)
        unset = Equal(f, m1) w = Where(unset, p1, l) y = Expand(r, w) }}"""
    path = saved(tmp_path, model_of(text))
    program, session = ck.load_onnx(path), runtime.InferenceSession(path)
    assert program.shapes["y"][0] == 6
    for length in range(9, 30):
        x = normal(1, 6, length)
        np.testing.assert_array_equal(
            program(x=x)["y"], session.run(None, {"x": x})[0], strict=True
        )
    with refused("which is negative"):
        program(x=normal(1, 6, 8))


def test_attention_is_fused_after_a_stride(ck, tmp_path):
    text = """(float[n, 16, m] x) => (float[n, 2, l, 8] y) {
        c = MaxPool<kernel_shape=[3], strides=[2]>(x)
        s = Shape(c) n = Gather(s, p0) l = Gather(s, p2)
        t = Concat<axis=0>(n, p2, m1, l) k = Reshape(c, t) q = Transpose<perm=[0, 1, 3, 2]>(k)
        u = Concat<axis=0>(n, p1, l, l) all = Expand(seen, u) bias = Where(all, none, hidden)
        scores = MatMul(q, k) sum = Add(scores, bias) p = Softmax(sum) y = MatMul(p, q) }"""
    fills = {"seen": True, "none": np.float32(0), "hidden": np.float32(-3e38)}
    path = saved(tmp_path, model_of(text, **fills))
    program, session = ck.load_onnx(path), runtime.InferenceSession(path)
    for x in normal(1, 16, 3), normal(3, 16, 12):
        np.testing.assert_allclose(program(x=x)["y"], session.run(None, {"x": x})[0], atol=1e-5)
        assert [each.op for each in program.explain(x=x).steps if each.op != "copy"] == [
            "pool",
            "attention",
        ]


MASKS = {
    "TorchScript": "r = Mul(rows, m) i = Add(r, keys) f = Reshape(mask, m1) kept = Gather(f, i)",
    "dynamo": "z = Add(rows, keys) t = Shape(z) a = Expand(rows, t) b = Expand(keys, t) "
    "c = Unsqueeze(a, m1) d = Unsqueeze(b, m1) i = Concat<axis=-1>(c, d) kept = GatherND(mask, i)",
}


@pytest.mark.parametrize("exporter", MASKS)
def test_a_padding_mask_stays_a_vector(exporter, ck, tmp_path):
    text = f"""(float[n, 2, m, 8] x, bool[n, m] mask) => (float[n, 2, m, 8] y) {{
        s = Shape(mask) n = Gather(s, zero) m = Gather(s, one)
        ns = Range(zero, n, one) ms = Range(zero, m, one)
        rows = Unsqueeze(ns, inner) keys = Unsqueeze(ms, outer) queries = Unsqueeze(ms, p1)
        {MASKS[exporter]}
        all = GreaterOrEqual(queries, zero) seen = And(all, kept) bias = Where(seen, none, hidden)
        k = Transpose<perm=[0, 1, 3, 2]>(x) scores = MatMul(x, k) sum = Add(scores, bias)
        p = Softmax(sum) y = MatMul(p, x) }}"""
    fills = {"none": np.float32(0), "hidden": np.float32(-np.inf)}
    path = saved(tmp_path, model_of(text, inner=[1, 2, 3], outer=[0, 1, 2], **fills))
    inputs = {"x": normal(3, 2, 5, 8), "mask": np.arange(5) < [[5], [2], [4]]}
    program = ck.load_onnx(path)
    want = runtime.InferenceSession(path).run(None, inputs)[0]
    np.testing.assert_allclose(program(**inputs)["y"], want, atol=1e-5)
    steps = [each for each in program.explain(**inputs).steps if each.op != "copy"]
    assert [each.op for each in steps] == ["map", "attention"]
    assert steps[1].operands[3].shape == (3, 1, 1, 5)


X, W, BIAS = normal(3, 40), normal(40, 24), normal(24)
Y = np.maximum(X @ W + BIAS, 0)


def layer(w=W):
    text = "(float[batch, 40] x) => (float[batch, 24] y) { g = Gemm(x, w, b) y = Relu(g) }"
    return model_of(text, w=w, b=BIAS)


def test_axes_can_be_limited_or_fixed(ck, tmp_path):
    path = saved(tmp_path, layer())
    assert ck.load_onnx(path).sizes == {"batch": 2**24}
    assert ck.load_onnx(path, sizes={"batch": 3}).shapes == {"x": (3, 40), "y": (3, 24)}
    with refused("makes size batch 3; its maximum is 2", "CK_ERR_LIMIT"):
        ck.load_onnx(path, max_sizes={"batch": 2})(x=X)
    with refused("no dynamic axis named rows; it has batch"):
        ck.load_onnx(path, sizes={"rows": 3})
    with refused("axis batch has the negative length -1"):
        ck.load_onnx(path, sizes={"batch": -1})
    with refused("converts to f16 or bf16, not to i8"):
        ck.load_onnx(path, dtype="int8")


@pytest.mark.parametrize(("dtype", "step"), [("float16", 2**-11), ("bfloat16", 2**-8)])
def test_a_conversion_reports_its_error(dtype, step, ck, tmp_path):
    model = ck.load_onnx(saved(tmp_path, layer()), dtype=dtype, sample={"x": X})
    y = model(x=X)["y"]
    assert y.dtype == np.float32
    rounded = W.astype(dtype).astype(np.float32)
    assert model.conversion.weight_error == pytest.approx(abs(rounded - W).max() / abs(W).max())
    error = model.conversion.output_errors["y"]
    assert error == pytest.approx(abs(y - Y).max() / Y.max(), rel=0.01)
    assert step / 16 < error < step * 4


def test_a_conversion_counts_what_it_clips(ck, tmp_path):
    w = W.copy()
    w[0, :3] = 1e6, -1e30, np.inf
    assert ck.load_onnx(saved(tmp_path, layer(w)), dtype="float16").conversion.clipped == 2


def with_external(folder, location=None):
    folder.mkdir()
    path = saved(folder, layer(), save_as_external_data=True, location="data")
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location or "data"
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data_also_loads_through_the_hub_s_links(ck, tmp_path):
    path = with_external(tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name in "m.onnx", "data":
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{name}")
    for each in path, tmp_path / "snapshot/m.onnx":
        np.testing.assert_allclose(ck.load_onnx(each)(x=X)["y"], Y, atol=1e-5)


@pytest.mark.parametrize("location", ["../model-2/data", "{folder}/model-2/data", "link"])
def test_external_data_must_lie_in_the_model_s_folder(location, ck, tmp_path):
    with_external(tmp_path / "model-2")
    path = with_external(tmp_path / "model", location.format(folder=tmp_path))
    (tmp_path / "model/link").symlink_to("../model-2/data")
    with refused("lies outside the model's folder"):
        ck.load_onnx(path)


def test_external_data_must_be_whole(ck, tmp_path):
    path = with_external(tmp_path / "model")
    os.truncate(path.parent / "data", 100)
    with refused("data is truncated: it has 100 bytes, but tensor w has 3840 from byte 0"):
        ck.load_onnx(path)
    (path.parent / "data").unlink()
    with refused("cannot read data: No such file", "CK_ERR_SYSTEM"):
        ck.load_onnx(path)


def nested(depth):
    """A graph in an attribute of a node of a graph, and so on."""

    def field(number, data):
        length = [len(data) >> shift & 127 | 128 for shift in (0, 7, 14)]
        return bytes([number << 3 | 2, *length, 0]) + data

    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return field(7, graph)


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"


@pytest.mark.parametrize(
    ("contents", "says", "status"),
    [
        (b"", "it is empty", "CK_ERR_INVALID"),
        (POINTER, "is a Git LFS pointer", "CK_ERR_INVALID"),
        (b"<!DOCTYPE html>", "not an ONNX model", "CK_ERR_INVALID"),
        (nested(5000), "nested more than 48 deep", "CK_ERR_LIMIT"),
    ],
    ids=["empty", "pointer", "page", "nested"],
)
def test_a_bad_file_is_refused(contents, says, status, ck, tmp_path):
    (tmp_path / "m.onnx").write_bytes(contents)
    with refused(f"m.onnx: .*{says}", status):
        ck.load_onnx(tmp_path / "m.onnx")


def test_every_truncation_is_refused(ck, tmp_path):
    path = saved(tmp_path, layer())
    for length in range(path.stat().st_size - 1, 0, -1):
        os.truncate(path, length)
        with refused("truncated"):
            ck.load_onnx(path)


def test_a_damaged_model_loads_or_is_refused(ck, tmp_path):
    random = np.random.default_rng(0)
    outcomes = set()
    for text in DYNAMIC.values():
        whole = np.frombuffer(model_of(text, **WEIGHTS).SerializeToString(), np.uint8)
        for _ in range(150):
            damaged = whole.copy()
            damaged[random.integers(len(whole))] ^= 1 << random.integers(8)
            (tmp_path / "m.onnx").write_bytes(damaged)
            try:
                ck.load_onnx(tmp_path / "m.onnx")
                outcomes.add("loaded")
            except RuntimeError as error:
                outcomes.add(error.status)
    assert {"loaded", "CK_ERR_INVALID"} <= outcomes
    assert outcomes <= {"loaded"} | {
        f"CK_ERR_{each}" for each in ("INVALID", "UNSUPPORTED", "RANGE", "LIMIT")
    }


@pytest.mark.parametrize(
    ("nodes", "opset", "says"),
    [
        ("a = Det(x) b = my.Relu(a) c = Det(b) y = NonZero(c)", 18, "Det, my.Relu, NonZero$"),
        ("y = Relu(x)", 10, "its opset is 10, and only 11 to 29"),
        ("y = Relu<slope=1>(x)", 18, r"node y \(Relu\): its attribute slope"),
        ("s = Cast<to=7>(x) y = Reshape(x, s)", 18, "its input s must follow from constants"),
    ],
)
def test_what_is_unsupported_is_named(nodes, opset, says, ck, tmp_path):
    model = model_of(f"(float[2] x) => (float[2] y) {{ {nodes} }}", opset)
    with refused(says, "CK_ERR_UNSUPPORTED"):
        ck.load_onnx(saved(tmp_path, model))


def test_ckctl_runs_and_publishes(ck, daemon, tmp_path):
    def ckctl(line):
        command = [BUILD / "bin/ckctl", *line.split(), "--socket", daemon.socket]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    saved(tmp_path, layer())
    np.save(tmp_path / "x.npy", X)
    run = "run m.onnx --input x=x.npy --output y=y.npy"
    assert ckctl(run).stdout.startswith("y: f32[3, 24] in y.npy")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), Y, atol=1e-5)

    errors = json.loads(ckctl(f"{run} --type f16 --json").stdout)["conversion"]["output_errors"]
    worst = abs(np.load(tmp_path / "y.npy") - Y).max()
    assert errors["y"] == pytest.approx(worst / Y.max(), rel=0.01)
    assert "y changed by up to" in ckctl(f"{run} --type bf16").stdout
    assert "its maximum is 2" in ckctl(f"{run} --max batch=2").stderr

    reference = ckctl("publish m.onnx --name layer --fix batch=3 --all").stdout.strip()
    assert ck.open("layer").reference == reference
    assert ck.open("layer").shapes["x"] == (3, 40)
    assert [each.readers for each in ck.published()] == ["all"]
    np.testing.assert_allclose(ck.open("layer")(x=X)["y"], Y, atol=1e-5)
    assert "give --name" in ckctl("publish m.onnx").stderr
    assert "are for an ONNX file" in ckctl("run layer --type f16").stderr
    assert "absent.onnx: cannot read it" in ckctl("run absent.onnx").stderr
