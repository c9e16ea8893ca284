// Rotary embedding. A thread has both elements of its pairs, so the result may be x itself.
#pragma once
#include "tile/tokens.h"

namespace ops
{
template <class V, int Run>
CKD_INLINE void widen_run(float *values, const tile::token_run<V, Run> &source)
{
    const tile::token_run<V, Run> run = source;
    CKD_UNROLL
    for (int i = 0; i < Run; ++i)
        values[i] = arch::widen(run.each[i]);
}

template <class T, int Run> CKD_INLINE tile::token_run<T, Run> narrow_run(const float *values)
{
    if constexpr (Run > 1)
        return arch::bits_as<tile::token_run<T, Run>>(arch::narrow_chunk<T>(values));
    else
        return {arch::bits_as<T>(
            arch::unsigned_of<sizeof(T)>(arch::encode(arch::type_code<T>, *values)))};
}

// A sequence whose start is bad is turned as if that were 0.
template <int Run>
CKD_INLINE void read_table(float (&values)[Run], const abi_tokens_form &form,
                           const abi_tokens_part &part, int which, const tile::token &at)
{
    const abi_size(&strides)[3] = form.table_strides[which];
    const abi_tokens_tensor table = {part.tables[which], {strides[0], 0, strides[1], strides[2]}};
    const abi_size start = arch::most<abi_size>(at.start, 0);
    if (form.table_type == ABI_F32)
        widen_run(values, at.run<float, Run>(table, at.item * Run, start));
    else if (form.table_type == ABI_F16)
        widen_run(values, at.run<arch::f16, Run>(table, at.item * Run, start));
    else
        widen_run(values, at.run<arch::bf16, Run>(table, at.item * Run, start));
}

template <class T, int Run>
CKD_INLINE void turn(const abi_tokens_form &form, const abi_tokens_part &part,
                     const tile::token &at)
{
    const abi_size pair = at.item * Run;
    if (pair >= form.pairs) {
        at.run<T, Run>(part.to, pair + form.pairs) = at.run<T, Run>(part.from, pair + form.pairs);
        return;
    }
    const abi_size first = form.interleaved ? 2 * pair : pair;
    const abi_size second = first + (form.interleaved ? Run : form.pairs);
    float values[2 * Run], cosines[Run], sines[Run];
    widen_run(values, at.run<T, Run>(part.from, first));
    widen_run(values + Run, at.run<T, Run>(part.from, second));
    read_table(cosines, form, part, 0, at);
    read_table(sines, form, part, 1, at);
    const auto finish = [&](int step, int apart) {
        float turned[2 * Run];
        CKD_UNROLL
        for (int i = 0; i < Run; ++i) {
            const float a = values[i * step], b = values[i * step + apart];
            turned[i * step] = a * cosines[i] - b * sines[i];
            turned[i * step + apart] = b * cosines[i] + a * sines[i];
        }
        at.run<T, Run>(part.to, first) = narrow_run<T, Run>(turned);
        at.run<T, Run>(part.to, second) = narrow_run<T, Run>(turned + Run);
    };
    if (form.interleaved)
        finish(2, 1);
    else
        finish(1, Run);
}

template <class Cfg> CKD_INLINE void rope(const abi_tokens &args)
{
    tile::each_token<Cfg>(
        args, [&](const abi_tokens_part &part, const tile::token &at, auto length) {
            turn<typename Cfg::element, decltype(length)::value>(args.form, part, at);
        });
}
} // namespace ops
