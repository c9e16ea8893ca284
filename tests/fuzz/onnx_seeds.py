"""Writes the onnx package's small node tests into a folder, as seeds for fuzz_onnx."""

import collections
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case import node

MOST_BYTES = 4096
MOST_OF_A_KIND = 2


def variants(case):
    """With shapes and axes as constants, as real models have them; then with a dynamic axis too;
    and with nothing but constants, which the importer computes with."""
    graph = case.model.graph
    arrays = [
        onnx.numpy_helper.from_array(np.asarray(array), port.name)
        for port, array in zip(graph.input, case.data_sets[0][0], strict=False)
        if isinstance(array, np.ndarray | np.generic)
    ]
    graph.initializer.extend(each for each in arrays[1:] if np.prod(each.dims) <= 8)
    yield case.model.SerializeToString()
    if graph.input and graph.input[0].type.tensor_type.shape.dim:
        graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
        yield case.model.SerializeToString()
    graph.ClearField("initializer")
    graph.initializer.extend(arrays)
    yield case.model.SerializeToString()
    if arrays and case.name == "test_add":
        onnx.external_data_helper.set_external_data(
            graph.initializer[0], "weights", 16, len(arrays[0].raw_data)
        )
        graph.initializer[0].ClearField("raw_data")
        yield case.model.SerializeToString()


def main():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = node.collect_testcases(None)
    seen = collections.Counter()
    for case in cases:
        kind = frozenset(each.op_type for each in case.model.graph.node)
        seen[kind] += 1
        if seen[kind] <= MOST_OF_A_KIND:
            for number, model in enumerate(variants(case)):
                if len(model) <= MOST_BYTES:
                    Path(sys.argv[1], f"{case.name}-{number}").write_bytes(model)


if __name__ == "__main__":
    main()
