// The frame of rope and append, which both place each sequence's rows from its start on.
#pragma once
#include "abi/tokens.h"
#include "arch/typed.h"
#include "tile/fault.h"
#include "tile/peel.h"
#include "tile/signal.h"

namespace tile
{
// Neighbouring elements, which move in as few accesses as there can be.
template <class T, int Count>
struct alignas(arch::least<int>(Count * sizeof(T), ABI_CHUNK_BYTES)) token_run {
    T each[Count];
};

struct token {
    abi_size sequence, head, row, item;
    abi_size start; // negative if the sequence's rows do not fit

    // The run of a tensor at this column, `shift` rows further on.
    template <class T, int Run>
    CKD_INLINE token_run<T, Run> &run(const abi_tokens_tensor &of, abi_size col,
                                      abi_size shift = 0) const
    {
        return *reinterpret_cast<token_run<T, Run> *>(
            arch::at<T>(of.address) + sequence * of.strides[0] + head * of.strides[1] +
            (row + shift) * of.strides[2] + col * of.strides[3]);
    }
};

template <int Value> struct run_length {
    static constexpr int value = Value;
};

// Items are numbered in `Index`, since 64-bit division is several times slower.
template <class Index>
CKD_INLINE token find_token(const abi_tokens_form &form, const abi_tokens_part &part, Index number)
{
    token found;
    found.item = peel(number, Index(form.row_items));
    found.row = peel(number, Index(part.rows));
    found.head = peel(number, Index(part.heads));
    found.sequence = number;
    found.start = !part.starts ? 0
                  : form.start_type == ABI_I64
                      ? arch::at<const abi_size>(part.starts)[number * part.start_stride]
                      : arch::at<const int>(part.starts)[number * part.start_stride];
    if (found.start < 0 || found.start > part.last_start) {
        found.start = -1;
        if (found.item == 0 && found.head == 0 && found.row == 0)
            report_fault(part.fault);
    }
    return found;
}

// Calls `visit` with the part, the token and the run_length of each item of this thread.
template <class Cfg, class Visit> CKD_INLINE void each_token(const abi_tokens &args, Visit visit)
{
    run_block<Cfg::threads>(args.signal, [&](unsigned block) {
        const abi_tokens_part &part = peel_part(args.parts, block);
        arch::await_previous_kernel();
        CKD_NO_UNROLL
        for (abi_size item = block * Cfg::threads + arch::thread_index(); item < part.items;
             item += part.blocks * Cfg::threads) {
            const token at = part.items >> 32 ? find_token(args.form, part, arch::u64(item))
                                              : find_token(args.form, part, unsigned(item));
            if (args.form.aligned)
                visit(part, at, run_length<arch::chunk::holds<typename Cfg::element>>());
            else
                visit(part, at, run_length<1>());
        }
    });
}
} // namespace tile
