#!/bin/bash
# What `ckctl kernel` prints compiles on its own, and defines the kernel that it names. No daemon
# is running.
#
# usage: check-source.sh CKCTL COMPILER TARGET
set -euo pipefail
ckctl=$1 compiler=$2 target=$3
[[ -x $compiler ]] || { echo "skipped: $compiler is missing" && exit 77; }
[[ $target != gfx* ]] || command -v clang-19 >/dev/null || { echo "skipped: no clang-19" && exit 77; }
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

while read -ra form; do
    echo "${form[*]}"
    "$ckctl" kernel --socket "$folder/none" --target "$target" "${form[@]}" >"$folder/kernel.hip"
    "$compiler" "$target" <"$folder/kernel.hip" >"$folder/code"
    name=$(sed -n 's|^// kernel: *||p' "$folder/kernel.hip")
    [[ -n $name ]]
    grep -qaF "$name" "$folder/code"
done <<FORMS
-m 4096 -n 4096 -k 4096 --bias --activation gelu
-m 16 -n 512 -k 8192 --type bf16 --schedule stream-k
-m 1023 -n 1023 -k 1023 --launch 1
FORMS
