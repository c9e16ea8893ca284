// The two products of a wave's 16 queries with `Keys` rows of k and of v, which lie in LDS.
#pragma once
#include "arch/wgmma.h"
#include "tile/attention/softmax.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
namespace tile::attention
{
// Its chunks are permuted, so that those of eight rows lie in different banks. Padding would do
// that too, but copies into padded rows are slower. If `Boxed`, each 64 rows lie as square boxes.
template <int Dim, bool Boxed = false> struct swizzled_row {
    static constexpr int side = 64, pitch = Boxed ? side / 8 : Dim / 8; // the last in chunks
    arch::chunk chunks[Dim / 8];

    static CKD_INLINE constexpr unsigned swizzle(unsigned row)
    {
        return Dim < 64 ? row / 2 % 4 : row % 8;
    }

    static CKD_INLINE arch::chunk &chunk_at(swizzled_row *rows, unsigned row, unsigned col)
    {
        if constexpr (pitch == Dim / 8)
            return rows[row].chunks[col ^ swizzle(row)];
        const unsigned box = row / side * (Dim / side) + col / pitch;
        return reinterpret_cast<arch::chunk *>(
            rows)[(box * side + row % side) * pitch + (col % pitch ^ swizzle(row))];
    }
    static CKD_INLINE unsigned address_of(swizzled_row *rows, unsigned row, unsigned col)
    {
        return ptx::lds_address(&chunk_at(rows, row, col));
    }
    // The address of the chunk so many rows and chunks on, which add to its own without a carry.
    static CKD_INLINE unsigned moved(unsigned address, int rows, int cols)
    {
        return (address ^ (cols ^ swizzle(rows)) * ABI_CHUNK_BYTES) +
               rows * pitch * ABI_CHUNK_BYTES;
    }
};

template <class T, int Dim, int Keys> class wave_products
{
    static constexpr bool holds_queries = Dim <= 128;
    static constexpr bool is_bf16 = arch::same<T, arch::bf16>;

  public:
    using line = swizzled_row<Dim>;

    CKD_INLINE wave_products(line *tile, int row) : first_query(left_operand(tile + row))
    {
        CKD_UNROLL
        for (int k = 0; holds_queries && k < Dim / 16; ++k)
            ptx::ldmatrix_x4<false>(queries[k], line::moved(first_query, 0, 2 * k));
    }

    CKD_INLINE void score(float (&scores)[Keys / 2], line *keys)
    {
        const unsigned lane = arch::lane_index();
        const unsigned first = line::address_of(keys, lane % 8 + lane / 16 * 8, lane / 8 % 2);
        clear(scores);
        CKD_UNROLL
        for (int k = 0; k < Dim / 16; ++k) {
            if constexpr (!holds_queries)
                ptx::ldmatrix_x4<false>(queries[0], line::moved(first_query, 0, 2 * k));
            CKD_UNROLL
            for (int n = 0; n < Keys; n += 16)
                multiply<false>(scores + n / 2, queries[holds_queries ? k : 0],
                                line::moved(first, n, 2 * k));
        }
    }

    CKD_INLINE void add(float (&sums)[Dim / 2], const float (&weights)[Keys / 2], line *values)
    {
        const unsigned first = left_operand(values);
        CKD_UNROLL
        for (int k = 0; k < Keys; k += 16) {
            unsigned pairs[4];
            pack_weights<T>(pairs, weights + k / 2);
            CKD_UNROLL
            for (int n = 0; n < Dim; n += 16)
                multiply<true>(sums + n / 2, pairs, line::moved(first, k, n / 8));
        }
    }

  private:
    const unsigned first_query;
    unsigned queries[holds_queries ? Dim / 16 : 1][4];

    // What a lane gives ldmatrix for 16 rows of two chunks, down and then across.
    static CKD_INLINE unsigned left_operand(line *rows)
    {
        return line::address_of(rows, arch::lane_index() % 16, arch::lane_index() / 16);
    }

    template <bool Transposed>
    static CKD_INLINE void multiply(float *sums, const unsigned (&a)[4], unsigned address)
    {
        unsigned b[4];
        ptx::ldmatrix_x4<Transposed>(b, address);
        CKD_UNROLL
        for (int i = 0; i < 2; ++i)
            ptx::mma_m16n8k16<is_bf16>(*reinterpret_cast<float(*)[4]>(sums + 4 * i), a,
                                       {b[2 * i], b[2 * i + 1]});
    }
};

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
// The same for four waves together, which then read each key and value once between them.
template <class T, int Dim, int Keys> class group_products
{
    static_assert(Dim % 64 == 0 && Keys == 64, "a step must be made of square boxes");

    // They stay in LDS. Held over a loop with 64 keys to a step, CUDA 13.0's assembler gives their
    // registers to the weights.
    const unsigned queries;

  public:
    using line = swizzled_row<Dim, true>;

    CKD_INLINE group_products(line *tile, int row)
        : queries(arch::in_descriptor(
              ptx::lds_address(tile + row / arch::group_rows * arch::group_rows)))
    {
    }

    // Shows wgmma what this thread has copied.
    static CKD_INLINE void publish() { ptx::fence_async_proxy(); }

    CKD_INLINE void score(float (&scores)[Keys / 2], line *keys)
    {
        clear(scores);
        arch::pin(scores);
        ptx::wgmma_fence();
        using operand = arch::boxed_operand<T, Keys, ABI_K_MAJOR, 1>;
        CKD_UNROLL
        for (int k = 0; k < Dim / 16; ++k) {
            const unsigned box = k / 4 * arch::in_descriptor(operand::bytes);
            arch::group_multiply<Keys, operand, operand>(
                scores, queries + box, 0, arch::in_descriptor(ptx::lds_address(keys)) + box, k % 4,
                k > 0);
        }
        ptx::wgmma_commit();
        ptx::wgmma_wait<0>();
        arch::pin(scores);
    }

    CKD_INLINE void add(float (&sums)[Dim / 2], const float (&weights)[Keys / 2], line *values)
    {
        unsigned pairs[Keys / 16][4];
        pack_pinned<T>(pairs, weights);
        start_product<T, Dim, ABI_MN_MAJOR>(sums, pairs, ptx::lds_address(values));
        ptx::wgmma_wait<0>();
        arch::pin(sums);
    }
};
#endif
} // namespace tile::attention
#endif
