#!/bin/sh
# Stands in for ckd-amd-compile where hipRTC 6 is absent: TARGET <source >code
exec clang-19 -x hip --cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc -std=c++17 -O3 \
    --offload-arch="$1" -o - -
