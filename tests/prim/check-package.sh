#!/bin/bash
# usage: check-package.sh CMAKE BUILD_FOLDER cmake|hip
# Installs the CMake package, and builds docs/examples/prim against it.
set -euo pipefail
cmake=$1 build=$2
tests=$(cd "$(dirname "$0")/.." && pwd)
example=$tests/../docs/examples/prim
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
skip() { echo "skipped: $*"; exit 77; }

for component in library headers; do
    "$cmake" --install "$build" --prefix "$folder" --component $component
done
if grep -E '^ *# *define' "$folder/include/ckd/prim.h" | grep -vE 'define (CKD_|__)'; then
    echo "these macros could collide with a user's" >&2
    exit 1
fi

if [[ $3 == hip ]]; then
    command -v clang-19 >/dev/null || skip "there is no clang-19"
    for target in gfx942 gfx1100; do
        CPATH=$folder/include:$example "$tests/targets/clang-compile.sh" $target >"$folder/code" \
            <<<$'int arch, prim, ptx, abi_size, ABI_F16;\n#include "running_sums.h"'
        grep -q running_sums "$folder/code"
    done
else
    PATH=$PATH:${CUDA_PATH:-/usr/local/cuda}/bin
    "$cmake" -S "$example" -B "$folder/build" -DCMAKE_PREFIX_PATH="$folder"
    "$cmake" --build "$folder/build"
    [[ -x $folder/build/running_sums ]] || skip "ckd::client works, but there is no nvcc for ckd::prim"
fi
