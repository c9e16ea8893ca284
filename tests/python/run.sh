#!/bin/bash
# usage: CKD_TEST_BUILD=FOLDER run.sh PYTHON [PYTEST_OPTION...]
set -euo pipefail
skip() { echo "skipped: $*"; exit 77; }

export PYTHONPATH=$CKD_TEST_BUILD/python
[[ -d $PYTHONPATH/ckclient ]] || skip "the package was not built, for want of Python's headers"
"$1" -c 'import ml_dtypes, numpy, pytest' || skip "$1 lacks tests/python/requirements.txt"
exec "$1" -m pytest -q --capture=sys "${@:2}"
