// The first few keys of long rows. Each of a row's blocks finds candidates among its tiles, and the
// last to finish chooses among those, so no block waits for another.
#pragma once
#include "ops/keys.h"
#include "prim/least.h"
#include "tile/peel.h"

namespace ops
{
template <class Config> class top_k_block
{
    using word = typename Config::word;
    using key = prim::indexed<word>;
    using stripes = prim::striped<Config::threads>;
    static constexpr int threads = Config::threads, items = Config::items, tile = threads * items;

    struct shared {
        prim::least_storage<word, threads> least;
        unsigned verdict;
    };

  public:
    CKD_INLINE top_k_block(const abi_top_k &args, const abi_top_k_part &part, unsigned row)
        : args(args), part(part), row(row), lds(storage_of<shared, Config>())
    {
    }

    // `block` is the block's number in the launch, and `share` among those of its row.
    CKD_INLINE void run(unsigned block, unsigned share)
    {
        key *const candidates =
            arch::at<key>(args.candidates) + abi_size(block - share) * args.room;
        bool reads_row = true;
        abi_size first = abi_size(share) * tile, end = part.length;
        // The row's tiles and then the candidates' go through one loop, whose body is long.
        CKD_NO_UNROLL
        for (;;) {
            const int count = arch::least<abi_size>(end - first, tile);
            key keys[items + 1];
            keys[items] = kept();
            if (reads_row)
                load_row(keys, first, count);
            else
                load_candidates(keys, candidates + first, count);
            chosen = prim::block_least(keys, part.first + part.count, args.room, lds.least,
                                       args.format.bits);

            first += reads_row ? abi_size(part.blocks_per_row) * tile : tile;
            if (first < end)
                continue;
            if (!reads_row || part.blocks_per_row == 1)
                return store();
            if (unsigned(arch::thread_index()) < args.room)
                candidates[share * args.room + arch::thread_index()] = kept();
            if (!tile::arrives_last(tile::block_team<threads>(),
                                    arch::at<unsigned>(args.arrivals) + (block - share),
                                    part.blocks_per_row, &lds.verdict))
                return;
            reads_row = false;
            first = chosen = 0;
            end = part.blocks_per_row * args.room;
        }
    }

  private:
    CKD_INLINE abi_lists x() const { return {part.x, part.x_stride, args.key_bytes}; }

    // The thread's share of the candidates so far.
    CKD_INLINE key kept() const
    {
        return prim::pick(unsigned(arch::thread_index()) < chosen,
                          lds.least.chosen[arch::thread_index()], prim::vacancy<word>());
    }

    CKD_INLINE void load_row(key (&keys)[items + 1], unsigned first, int count) const
    {
        word codes[items];
        load_words<stripes, tile>(codes, x(), row, first, count);
        encode(codes, args.format);
        CKD_UNROLL
        for (int i = 0; i < items; ++i) {
            const int place = stripes::template place<items>(i);
            keys[i] =
                prim::pick(place < count, key{first + place, codes[i]}, prim::vacancy<word>());
        }
    }

    CKD_INLINE void load_candidates(key (&keys)[items + 1], const key *from, int count) const
    {
        CKD_UNROLL
        for (int i = 0; i < items; ++i) {
            const int place = stripes::template place<items>(i);
            keys[i] = prim::vacancy<word>();
            if (place < count)
                keys[i] = from[place];
        }
    }

    // A candidate's place is the number of those before it.
    CKD_INLINE void store() const
    {
        if (unsigned(arch::thread_index()) >= chosen)
            return;
        const key own = kept();
        unsigned place = 0;
        for (unsigned i = 0; i < chosen; ++i)
            place += lds.least.chosen[i] < own;
        const abi_pairs pairs = {x(),
                                 {},
                                 {part.keys, part.keys_stride, args.key_bytes},
                                 {part.indices, part.indices_stride, args.index_bytes}};
        move_pairs<1>(pairs, row, part.count, [&](int) {
            return move{0, own.index, place - part.first};
        });
    }

    const abi_top_k &args;
    const abi_top_k_part &part;
    const unsigned row;
    shared &lds;
    unsigned chosen = 0;
};

template <class Config> CKD_INLINE void top_k(const abi_top_k &args)
{
    tile::run_block<Config::threads>(args.signal, [&](unsigned block) {
        unsigned own = block;
        const abi_top_k_part &part = tile::peel_part(args.parts, own);
        arch::await_previous_kernel();
        top_k_block<Config>(args, part, own / part.blocks_per_row)
            .run(block, own % part.blocks_per_row);
    });
}
} // namespace ops
