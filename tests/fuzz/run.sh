#!/bin/bash
# usage: run.sh BUILD SECONDS [TARGET...]
# Fuzzes for SECONDS in all, in a build with CKD_SANITIZE=fuzzer. Corpora and findings stay in
# BUILD/fuzz. With $CKD_FUZZ_SEED the mutations are seeded, and the corpora start afresh.
set -euo pipefail
build=$1 seconds=$2 targets=("${@:3}")
((${#targets[@]})) || targets=(frame ring program onnx files)
each=$(((seconds + ${#targets[@]} - 1) / ${#targets[@]}))

export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256:quarantine_size_mb=32
export UBSAN_OPTIONS=print_stacktrace=1 OPENBLAS_NUM_THREADS=1

for target in "${targets[@]}"; do
    fuzzer=$build/tests/fuzz_$target folder=$build/fuzz/$target
    [[ ! ${CKD_FUZZ_SEED:-} ]] || rm -rf "$folder/corpus"
    mkdir -p "$folder"/{corpus,seeds}
    "$fuzzer" --seeds "$folder/seeds"
    [[ $target != onnx ]] || "${PYTHON:-python3}" "$(dirname "$0")/onnx_seeds.py" "$folder/seeds"
    # Other threads free memory late, so leaks are looked for only at the end. A large allocation
    # fails, and is no finding. The daemon's log is dropped.
    if ! "$fuzzer" -max_total_time="$each" -seed="${CKD_FUZZ_SEED:-0}" -max_len=8192 -timeout=60 \
        -detect_leaks=0 -malloc_limit_mb=$((1 << 30)) -close_fd_mask=2 \
        -artifact_prefix="$folder/" "$folder"/{corpus,seeds} &>"$folder/log"; then
        grep -av '^#[0-9]' "$folder/log" >&2
        exit 1
    fi
    echo "$target: $(grep -a DONE "$folder/log")"
done
