// The LDS of the sm_90a attention kernel, and the one thread that keeps the copy engine filling it.
#pragma once
#include "arch/wgmma.h"
#include "tile/attention/softmax.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace tile::attention
{
// A tile of one head's queries. Its steps go backwards from the last key that it sees, so they
// load nothing past a sequence's length; before the first key, the copy engine gives zeros.
struct assignment {
    sequence own;
    span unbounded;
    int query, end, steps; // no steps: there are no more tiles
    int layer;             // of the result
};

// An object is one thread's position in the ring of slots, where keys run one step ahead of values.
template <class Cfg> class slot_ring
{
  public:
    static constexpr int side = ABI_LONG_SIDE, groups = side / arch::group_rows;
    static constexpr int waves = groups * arch::group_threads / arch::wave_size;
    static constexpr int boxes = Cfg::dim / 64, box_bytes = side * ABI_BOX_BYTES;
    static constexpr int slot_bytes = boxes * box_bytes;

    struct storage {
        unsigned char slots[Cfg::stages][slot_bytes], queries[slot_bytes];
        unsigned char results[waves][boxes][ABI_STORE_ROWS * ABI_BOX_BYTES];
        unsigned long long full[Cfg::stages + 1], empty[Cfg::stages + 1]; // the last for queries
        assignment next;
        unsigned verdict;
    };
    static_assert(sizeof(storage) <= Cfg::lds_bytes, "the slots must fit in LDS");

    static CKD_INLINE storage &lds() { return *reinterpret_cast<storage *>(arch::lds()); }
    static CKD_INLINE unsigned full(int of) { return ptx::lds_address(lds().full) + 8 * of; }
    static CKD_INLINE unsigned empty(int of) { return ptx::lds_address(lds().empty) + 8 * of; }

    static CKD_INLINE void release(int used)
    {
        if (arch::lane_index() == 0)
            ptx::mbarrier_arrive(empty(used));
    }

    int slot = 0;
    unsigned parity = 0;

    CKD_INLINE unsigned address() const
    {
        return ptx::lds_address(lds().slots) + slot * slot_bytes;
    }

    // Gives the slot that it leaves.
    CKD_INLINE int advance()
    {
        const int left = slot;
        if (++slot == Cfg::stages) {
            slot = 0;
            parity ^= 1;
        }
        return left;
    }
};

template <class Cfg> class feeder
{
    using ring = slot_ring<Cfg>;
    static constexpr int side = ring::side;

  public:
    CKD_INLINE explicit feeder(const abi_long_attention &args) : args(args) {}

    CKD_INLINE void prepare() const
    {
        CKD_UNROLL
        for (const abi_tensor_map &map : args.maps)
            ptx::tensor_map_prefetch(&map);
        CKD_UNROLL
        for (int each = 0; each <= Cfg::stages; ++each) {
            ptx::mbarrier_init(ring::full(each), 1);
            ptx::mbarrier_init(ring::empty(each), ring::waves);
        }
        ptx::fence_async_proxy();
    }

    // Blocks draw tickets for their next tiles, since causal and ragged ones differ in length.
    CKD_INLINE void run()
    {
        const unsigned heads = args.part.sequences * args.form.kv_heads * args.form.group;
        const unsigned tiles = heads * args.part.tiles;
        arch::await_previous_kernel();
        CKD_NO_UNROLL
        for (unsigned tile = arch::block_index(); tile < tiles;) {
            feed(tile, heads);
            const unsigned ticket = arch::atomic_add(arch::at<unsigned>(args.tickets), 1u);
            if (ticket + 1 == tiles) // one is drawn after each tile, so this is the last
                *arch::at<unsigned>(args.tickets) = 0;
            tile = arch::block_count() + ticket;
        }
        load_owed_values();
        announce({}, 0);
    }

  private:
    const abi_long_attention &args;
    ring at;
    unsigned query_parity = 1;
    bool owes_values = false;
    int owed_key = 0, owed_layer = 0;

    CKD_INLINE void feed(unsigned tile, unsigned heads)
    {
        // Within a band of heads, the longest tiles go first.
        const abi_attention_form &form = args.form;
        const unsigned first = tile / (args.band * args.part.tiles) * args.band;
        const unsigned band = arch::least(args.band, heads - first);
        const unsigned rest = tile - first * args.part.tiles;
        const int query = (args.part.tiles - 1 - rest / band) * side;
        const int batch = (first + rest % band) / (form.kv_heads * form.group);
        const int head = (first + rest % band) % (form.kv_heads * form.group);
        const auto layer = [&](int tensor, int own_head) {
            return batch * int(args.part.tensors[tensor].batch_stride) +
                   own_head * int(args.part.tensors[tensor].head_stride);
        };

        const sequence own = unpacked(form, args.part, batch);
        const span keys = own.seen_by_any(form, query, query + side - 1);
        const int steps = arch::most((keys.count() + side - 1) / side, 1);
        announce({own, own.seen_by_all(form, query, query + side - 1), query, keys.end, steps,
                  layer(ABI_ANSWERS, head)},
                 ring::slot_bytes);
        load(ptx::lds_address(ring::lds().queries), ABI_QUERIES, query, layer(ABI_QUERIES, head),
             ring::full(Cfg::stages));

        const int key_layer = layer(ABI_KEYS, head / form.group);
        const int value_layer = layer(ABI_VALUES, head / form.group);
        CKD_NO_UNROLL
        for (int step = 1; step <= steps; ++step) {
            const int key = keys.end - step * side;
            load_slot(ABI_KEYS, key, key_layer);
            load_owed_values();
            owes_values = true, owed_key = key, owed_layer = value_layer;
        }
    }

    CKD_INLINE void announce(const assignment &next, int bytes)
    {
        ptx::mbarrier_wait(ring::empty(Cfg::stages), query_parity);
        query_parity ^= 1;
        ring::lds().next = next;
        ptx::mbarrier_arrive_expect(ring::full(Cfg::stages), bytes);
    }

    CKD_INLINE void load_owed_values()
    {
        if (owes_values)
            load_slot(ABI_VALUES, owed_key, owed_layer);
    }

    CKD_INLINE void load_slot(int tensor, int row, int layer)
    {
        ptx::mbarrier_wait(ring::empty(at.slot), at.parity ^ 1);
        ptx::mbarrier_arrive_expect(ring::full(at.slot), ring::slot_bytes);
        load(at.address(), tensor, row, layer, ring::full(at.slot));
        at.advance();
    }

    // Values come in square boxes, as wgmma's transposed operands do.
    CKD_INLINE void load(unsigned to, int tensor, int row, int layer, unsigned barrier) const
    {
        const int height = tensor == ABI_VALUES ? 64 : side;
        CKD_UNROLL
        for (int i = 0; i < side / height * ring::boxes; ++i)
            ptx::tma_load(to + i * height * ABI_BOX_BYTES, &args.maps[tensor], i % ring::boxes * 64,
                          row + i / ring::boxes * height, layer, barrier);
    }
};
} // namespace tile::attention
#endif
