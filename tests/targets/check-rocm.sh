#!/bin/bash
# One build of the AMD module and compiler takes whichever ROCm is there.
#
# usage: check-rocm.sh TEST_MODULE MODULE COMPILER ROCM_PREFIX
set -euo pipefail
test_module=$1 module=$2 compiler=$3 rocm=$4
[[ $rocm ]] || { echo "skipped: CKD_TEST_HIP_PREFIX is not set" && exit 77; }
here=$(dirname "$0")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export HIP_VISIBLE_DEVICES=-1 ASAN_OPTIONS=detect_leaks=0
fail() { echo "FAILED: $*" && exit 1; }

runtime=$(compgen -G "$rocm/lib/libamdhip64.so.[0-9]") rtc=$rocm/lib/libhiprtc.so.${runtime##*.}
ROCM_PATH=$rocm "$test_module" "$module" "HIP ${runtime##*.}."
ROCM_PATH=$rocm "$here/check-compiler.sh" "$compiler" gfx942

# Calls are looked up when first made, and most are made only on a GPU.
missing=$(comm -23 <(sed -nE 's/.*AMD_(CALL|RTC)\((hip\w+),.*/\2/p' \
    "$here"/../../daemon/backend/hip/driver/amd/hip/*.h | sort -u) \
    <(nm -D --defined-only -j --without-symbol-versions "$runtime" "$rtc" | sort -u))
[[ ! $missing ]] || fail "this ROCm lacks $missing"

refused() {
    local said
    said=$(ROCM_PATH=$folder "${@:2}" 2>&1) && fail "$2 succeeded"
    [[ $said == *"$1"* ]] || fail "$2 did not say '$1', but: $said"
}
mkdir "$folder/lib"
ln -s "$rocm"/lib/lib* "$folder/lib"
rm -f "$folder"/lib/lib{amdhip64,hiprtc}.so*

# The newest release wins, and one that is broken is named.
ln -s "$runtime" "$folder/lib/libamdhip64.so.6"
touch "$folder/lib/libamdhip64.so.7"
refused "$folder/lib/libamdhip64.so.7: file too short" "$test_module" "$module" HIP
refused "$folder/lib/libamdhip64.so.7: file too short" "$compiler" --version

# The same release under the names of ROCm 7.
mv "$folder"/lib/libamdhip64.so.{6,7}
refused "$folder/lib/libhiprtc.so.7: cannot open" "$compiler" --version
ln -s "$rtc" "$folder/lib/libhiprtc.so.7"
ROCM_PATH=$folder "$test_module" "$module" "HIP ${runtime##*.}."
[[ $(ROCM_PATH=$folder "$compiler" --version) == "hipRTC ${runtime##*.}."* ]]
