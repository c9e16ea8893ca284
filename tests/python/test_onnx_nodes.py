"""The onnx package's own node tests. Each must pass or be refused: none may give a wrong answer.

With -s it prints the counts, and with CKD_TEST_ONNX_VERBOSE set, the reason for each refusal.
"""

import collections
import os
import re
import warnings

import numpy as np
import pytest
from support import ROOT

import ckclient

onnx = pytest.importorskip("onnx")

# What docs/onnx.md says is not supported, of operators that are.
LIMITS = [
    "these operators are not supported",
    "its opset is",
    "the type .* is not supported",
    "is not a tensor of a known rank",
    "must follow from constants and shapes alone",
    "training is not supported",
    "a cast to fp8 must saturate",
    r"\(Attention\): (softcap|its output number 3)",
    "dilations with both ceil_mode and count_include_pad",
    r"\(MaxPool\): its output number 1",
    r"\(Resize\): (the .* \".*\"|antialiasing) is not supported",
    r"\(Scatter\w+\): the reduction",
]


# Its graph rounds to f16 at every step. Fused, it rounds once, and two elements are 2 ulps away.
ROUNDS_LESS = "test_attention_4d_causal_fp16_expanded"


def cases():
    from onnx.backend.test.case import node

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return node.collect_testcases(None)


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def load(ck, model, inputs, path):
    """The tests give shapes and axes as inputs, where a real model has constants. Those that the
    importer asks for become initializers. Gives the program, and whether any did."""
    given = len(model.graph.initializer)
    while True:
        path.write_bytes(model.SerializeToString())
        try:
            return ck.load_onnx(path), len(model.graph.initializer) > given
        except ckclient.Error as error:
            asked = re.search(r"its input (\S+) must follow", str(error))
            if not asked or asked[1] not in inputs:
                raise
            constant = np.asarray(inputs.pop(asked[1]))
            model.graph.initializer.append(onnx.numpy_helper.from_array(constant, asked[1]))


def compare(got, want, rtol, atol):
    want = np.asarray(as_array(want))
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want)
        return
    # As the package's own runner, which allows bfloat16 two of its last places.
    rtol = max(rtol, 2**-6) if want.dtype.name == "bfloat16" else rtol
    np.testing.assert_allclose(got.astype(float), want.astype(float), rtol, atol)


def outcome(ck, case, path):
    [(given, wanted), *_] = case.data_sets
    graph = case.model.graph
    inputs = {port.name: as_array(each) for port, each in zip(graph.input, given, strict=False)}
    try:
        program, froze = load(ck, case.model, inputs, path)
    except ckclient.Error as error:
        is_limit = any(re.search(limit, str(error)) for limit in LIMITS)
        return "refused" if is_limit else "refused without cause", str(error)
    results = program(**{name: np.asarray(each) for name, each in inputs.items()})

    def mismatch(got, want, rtol=case.rtol):
        try:
            for pair in zip(got, want, strict=True):
                compare(*pair, rtol, case.atol)
        except AssertionError as error:
            return " ".join(str(error).split())[:400]
        return None

    got = [results[port.name] for port in graph.output]
    why = mismatch(got, wanted)
    if not why:
        return "passed with constant shapes" if froze else "passed", ""
    if case.name == ROUNDS_LESS and not mismatch(got, wanted, 2**-9):
        return "off by rounding", why
    if "_expanded" in case.name:
        # Some expansions cannot reach their operator's answer, whatever runs them.
        from onnx.reference import ReferenceEvaluator

        evaluated = ReferenceEvaluator(case.model).run(None, inputs)
        if mismatch(evaluated, wanted) and not mismatch(got, evaluated):
            return "equal to onnx's evaluator, which fails too", why
    return "wrong", why


def test_each_case_passes_or_is_refused(ck, tmp_path):
    found = collections.defaultdict(list)
    passed_operators = set()
    for case in cases():
        verdict, why = outcome(ck, case, tmp_path / "m.onnx")
        found[verdict].append(f"{case.name}: {why.replace(str(tmp_path), '')}")
        if verdict.startswith("passed"):
            passed_operators |= {node.op_type for node in case.model.graph.node}
    print({verdict: len(names) for verdict, names in found.items()})
    if os.environ.get("CKD_TEST_ONNX_VERBOSE"):
        print(*found["refused"], sep="\n")
    assert not found["wrong"] + found["refused without cause"], "\n".join(
        found["wrong"] + found["refused without cause"]
    )
    assert len(found["passed"]) >= 1000

    manual = (ROOT / "docs/onnx.md").read_text()
    listed = manual.partition("## Operators")[2].partition("##")[0]
    assert not passed_operators - set(re.findall(r"\w+", listed))
