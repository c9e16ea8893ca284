#!/bin/bash
# usage: CKD_TEST_BUILD=FOLDER run.sh PYTHON [PYTEST_OPTION...]
# CKD_TEST_TORCH_PYTHON names another Python to use.
set -euo pipefail
python=${CKD_TEST_TORCH_PYTHON:-$1}
cd "$(dirname "$0")"

probe='from importlib.util import find_spec
exit(not all(map(find_spec, ["torch", "torchvision", "transformers"])))'
if ! "$python" -c "$probe"; then
    echo "skipped: $python lacks tests/python/pytorch/requirements.txt; set CKD_TEST_TORCH_PYTHON"
    exit 77
fi
# With a handler on its loggers, PyTorch writes out every trace.
OMP_NUM_THREADS=1 exec ../run.sh "$python" -p no:logging "${@:2}"
