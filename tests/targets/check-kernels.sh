#!/bin/bash
# Compiles every default kernel of a target with a real compiler, and inspects the result.
#
# usage: check-kernels.sh WRITE_KERNELS COMPILER TARGET LDS_KIB F16 BF16 F32
#
# LDS_KIB is the hardware's limit for a block. The last three are regular expressions for the
# instruction that multiplies each type. ONLY, in the environment, is one for kernels' names.
set -euo pipefail
write_kernels=$1 compiler=$2 target=$3 lds_limit=$(($4 * 1024))
declare -A multiplies=([f16]=$5 [bf16]=$6 [f32]=$7)
here=$(dirname "$(realpath "$0")")

tools=("$compiler")
[[ $target == gfx* ]] && tools+=(llvm-readelf-19 llvm-objdump-19)
[[ $compiler == */clang-compile.sh ]] && tools+=(clang-19 ld.lld-19)
for tool in "${tools[@]}"; do
    command -v "$tool" >/dev/null || { echo "skipped: $tool is missing" && exit 77; }
done

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

failures=0
fail() {
    echo "FAILED $target $name: $*"
    failures=$((failures + 1))
}

# The number in the first match of a pattern in the report, where \K marks its start.
reported() { grep -m1 -oP "$1" report; }

# These two compile $name.hip. They leave its instructions in `listing`, and set `registers`,
# `spilled` and `static_lds`.
inspect_amd() {
    "$compiler" "$target" <"$name.hip" >code 2>log || return 1
    llvm-readelf-19 --notes code >report
    llvm-objdump-19 -d code >listing
    registers=$(reported '\.vgpr_count: +\K\d+')
    # Scalar registers overflow into lanes of vector ones, which touches no memory.
    spilled=$(($(reported '\.private_segment_fixed_size: +\K\d+') +
        4 * $(reported '\.vgpr_spill_count: +\K\d+')))
    static_lds=$(reported '\.group_segment_fixed_size: +\K\d+')
    (($(reported '\.wavefront_size: +\K\d+') == wave_size)) || fail "waves are not of $wave_size"
    ! grep -q flat_load listing || fail "it has flat loads, which hold up waits for LDS"
    wide_global='global_load_(dwordx4|b128)' wide_lds='ds_(read|load)_b128'
    narrow_lds='ds_(read|load)(2|_2addr|_u8|_u16|_b64)'
}

inspect_nvidia() {
    # With line information a cubin carries its PTX, so no disassembler is needed.
    "$compiler" "$target" -Xptxas=-v -lineinfo <"$name.hip" >code 2>log || return 1
    cp log report
    tr '\0' '\n' <code >listing
    registers=$(reported 'Used \K\d+')
    spilled=$(($(reported '\d+(?= bytes stack frame)') + $(reported '\d+(?= bytes spill stores)')))
    static_lds=$(reported '\d+(?= bytes smem)' || echo 0)
    wide_global='ld(\.global)?(\.nc)?\.(v4\..32|v2\..64)' wide_lds='ld\.shared\.(v4\..32|v2\..64)'
    narrow_lds='ld\.shared\.(v2\..32|.(8|16))'
}

expect() { grep -aqE "$1" listing || fail "no instruction matches $1"; }

check_instructions() {
    local pipeline type
    IFS=_ read -r _ pipeline type _ <<<"$name"
    if [[ $pipeline == hopper ]]; then
        expect "wgmma\.mma_async.*\.f32\.$type\.$type"
        expect 'cp\.async\.bulk\.tensor'
        return
    fi
    expect "$wide_global"
    [[ $name == gemm* ]] || return 0
    expect "${multiplies[$type]}"
    expect "$wide_lds"
    ! grep -aE -m1 "$narrow_lds" listing || fail "it reads LDS in pieces"
}

"$write_kernels" "$target" . | awk -v only="${ONLY:-.}" '$1 ~ only' >kernels
[[ -s kernels ]] || { echo "no kernel of $target matches ${ONLY:-.}" && exit 1; }
while read -r name lds wave_size; do
    [[ $name == copy || $name == *hopper* ]] || cat "$here/banks.h" >>"$name.hip"
    if ! "inspect_$([[ $target == gfx* ]] && echo amd || echo nvidia)"; then
        cat log
        fail "it does not compile"
        continue
    fi
    lds=$((lds + static_lds))
    printf '%-56s %3d registers, %6d bytes of LDS\n' "$name" "$registers" "$lds"
    ((spilled == 0)) || fail "it spills $spilled bytes a lane"
    ((lds <= lds_limit)) || fail "it needs $lds bytes of LDS, of $lds_limit"
    # ptxas says so when it serialises wgmma, or ignores setmaxnreg.
    ! grep -iE 'warning|performance loss' log || fail "the compiler complains"
    check_instructions
done <kernels

echo "$target: $(wc -l <kernels) kernels, $failures failures, by $(basename "$compiler")"
((failures == 0))
