#!/bin/bash
# A compile program keeps the contract in driver.h.
#
# usage: check-compiler.sh COMPILER TARGET
set -uo pipefail
compiler=$1 target=$2
[[ -x $compiler ]] || { echo "skipped: $compiler is missing" && exit 77; }
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

failures=0
# The status, patterns for all of standard output and of standard error, the source, the arguments.
expect() {
    local status=$1 output=$2 log=$3 source=$4
    shift 4
    printf %s "$source" >"$folder/source"
    "$compiler" "$@" <"$folder/source" >"$folder/out" 2>"$folder/log"
    local got=$?
    if ((got != status)) || ! [[ $(tr -d '\0' <"$folder/out") =~ $output ]] ||
        ! [[ $(<"$folder/log") =~ $log ]]; then
        echo "FAILED with '$*' on '$source': status $got, and this log:"
        cat "$folder/log"
        failures=$((failures + 1))
    fi
}

export LC_ALL=C
kernel='extern "C" __global__ void fill(int *out) { *out = VALUE; }'
expect 0 '^(hipRTC [0-9]+\.|NVRTC )[0-9]+\.[0-9]+$' '^$' '' --version
expect 0 '^.ELF.*fill' '^$' "$kernel" "$target" -DVALUE=7
expect 1 '^$' "VALUE.*compiling for $target" "$kernel" "$target"
expect 1 '^$' 'no source' '' "$target"
expect 2 '^$' 'expected TARGET' "$kernel"
expect 2 '^$' 'expected TARGET' "$kernel" --unknown
((failures == 0))
