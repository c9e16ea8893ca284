#!/bin/bash
# Compiles every default kernel of a target with a real compiler, and inspects the result.
#
# usage: check-kernels.sh WRITE_KERNELS COMPILER TARGET LDS_KIB F16 BF16 F32 F64 I8
#
# LDS_KIB is the hardware's limit for a block. The last five are regular expressions for the
# instruction that multiplies each type. ONLY, in the environment, is one for kernels' names.
set -euo pipefail
write_kernels=$1 compiler=$2 target=$3 lds_limit=$(($4 * 1024))
declare -A multiplies=([f16]=$5 [bf16]=$6 [f32]=$7 [f64]=$8 [i8]=$9)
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

headers_of() { sed "/^#line 1 \"$1\"/,\$d" "$1.hip"; }

# Parsing the headers costs as much as compiling a small kernel, so a batch shares one copy.
write_batch() {
    local name is_first=1
    while read -r name _; do
        ((is_first)) && headers_of "$name"
        is_first=0
        echo "namespace of_$name {"
        sed -n "/^#line 1 \"$name\"/,\$p" "$name.hip"
        [[ $name != gemm* || $name == *hopper* || $name == *_i4_* ]] || cat "$here/banks.h"
        echo "}"
    done
}

# Prints the piece of its input that matches $2, where a line that matches $1 starts each piece.
piece() {
    start=$1 wanted=$2 awk '$0 ~ ENVIRON["start"] { if (found) exit; count = 0 }
        { lines[count++] = $0 } $0 ~ ENVIRON["wanted"] { found = 1 }
        END { for (i = 0; found && i < count; i++) print lines[i] }'
}

compile_amd() {
    "$compiler" "$target" <source >code 2>log || return 1
    llvm-readelf-19 --notes code >notes
}

compile_nvidia() {
    # With line information a cubin carries its PTX, so no disassembler is needed.
    "$compiler" "$target" -Xptxas=-v -lineinfo <source >code 2>log || return 1
    tr '\0' '\n' <code >ptx
}

# These two leave the instructions of kernel $name in `listing`, and set `registers`, `spilled` and
# `static_lds`.
inspect_amd() {
    piece '^  - ' "[.]name: +$name\$" <notes >report
    llvm-objdump-19 --disassemble-symbols="$name" code >listing
    registers=$(reported '\.vgpr_count: +\K\d+')
    # Scalar registers overflow into lanes of vector ones, which touches no memory, though a few
    # bytes of stack may stay reserved.
    spilled=$(($(reported '\.private_segment_fixed_size: +\K\d+') +
        4 * $(reported '\.vgpr_spill_count: +\K\d+')))
    grep -qE 'scratch_|buffer_(load|store)' listing || spilled=0
    static_lds=$(reported '\.group_segment_fixed_size: +\K\d+')
    (($(reported '\.wavefront_size: +\K\d+') == wave_size)) || fail "waves are not of $wave_size"
    ! grep -q flat_load listing || fail "it has flat loads, which hold up waits for LDS"
    wide_global='global_load_(dwordx4|b128)' wide_lds='ds_(read|load)_b128'
    narrow_lds='ds_(read|load)(2|_2addr|_u8|_u16|_b64)'
}

inspect_nvidia() {
    piece 'Compiling entry' "entry function '$name'" <log >report
    piece '[.]entry ' "[.]entry ${name}[(]" <ptx >listing
    registers=$(reported 'Used \K\d+')
    spilled=$(($(reported '\d+(?= bytes stack frame)') + $(reported '\d+(?= bytes spill stores)')))
    static_lds=$(reported '\d+(?= bytes smem)' || echo 0)
    wide_global='ld(\.global)?(\.nc)?\.(v4\..32|v2\..64)' wide_lds='ld\.shared\.(v4\..32|v2\..64)'
    narrow_lds='ld\.shared\.(v2\..32|.(8|16))'
}

expect() { grep -aqE "$1" listing || fail "no instruction matches $1"; }

check_instructions() {
    local pipeline type b_type
    IFS=_ read -r _ pipeline type b_type _ <<<"$name"
    if [[ $pipeline == hopper ]]; then
        expect 'cp\.async\.bulk\.tensor'
        if [[ $type == f32 || $type == f64 || $b_type == i4 ]]; then
            expect "${multiplies[$type]}"
            return
        fi
        [[ $b_type == e?m? ]] || b_type=$type
        local pair=$type.$b_type
        [[ $name != *swapped* ]] || pair=$b_type.$type
        expect "wgmma\.mma_async.*\.[fs]32\.${pair//i8/s8}"
        return
    fi
    [[ $name != @(gemm|copy|reduce_|scan_sum_f32|select_f32|histogram_)* ]] || expect "$wide_global"
    [[ $name == gemm* ]] || return 0
    expect "${multiplies[$type]}"
    expect "$wide_lds"
    [[ $type != f64 ]] || return 0 # its epilogue reads single sums
    ! grep -aE -m1 "$narrow_lds" listing || fail "it reads LDS in pieces"
}

"$write_kernels" "$target" . | awk -v only="${ONLY:-.}" '$1 ~ only' >kernels
[[ -s kernels ]] || { echo "no kernel of $target matches ${ONLY:-.}" && exit 1; }
vendor=$([[ $target == gfx* ]] && echo amd || echo nvidia)
while read -r name rest; do
    echo "$name $rest" >>"alike-$(headers_of "$name" | cksum | cut -d' ' -f1)"
done <kernels
for alike in alike-*; do split -l 16 "$alike" "batch-$alike-"; done
for batch in batch-*; do
    name="$(head -1 "$batch" | cut -d' ' -f1), or another of its batch"
    write_batch <"$batch" >source
    if ! "compile_$vendor"; then
        cat log
        fail "it does not compile"
        continue
    fi
    # ptxas says so when it serialises wgmma, or ignores setmaxnreg.
    ! grep -iE 'warning|performance loss' log || fail "the compiler complains"
    while read -r name lds wave_size; do
        "inspect_$vendor"
        lds=$((lds + static_lds))
        printf '%-72s %3d registers, %6d bytes of LDS\n' "$name" "$registers" "$lds"
        ((spilled == 0)) || fail "it spills $spilled bytes a lane"
        ((lds <= lds_limit)) || fail "it needs $lds bytes of LDS, of $lds_limit"
        check_instructions
    done <"$batch"
done

echo "$target: $(wc -l <kernels) kernels, $failures failures, by $(basename "$compiler")"
((failures == 0))
