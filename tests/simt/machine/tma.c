/* Tensor copies between memory and LDS.
 *
 * A copy may happen at any time between its issue and the wait for it. So a load spoils its
 * destination at once and fills it late, and a store's source must not change in between. */
#include "tests/simt/machine/state.h"

#include <stdlib.h>
#include <utlist.h>

enum { ROW_BYTES = 128, PIECE_BYTES = 16 };

typedef struct tma_copy {
    struct tma_copy *prev, *next;
    machine_tensor_map map;
    int at[3];
    block *owner;
    uint32_t address, bytes;
    uint32_t mbarrier;  /* of a load */
    const lane *issuer; /* of a store, as are the rest */
    uint32_t issuer_block, group;
    bool has_read;
    char snapshot[];
} tma_copy;

static tma_copy describe(const void *map, const int at[3], uint32_t address)
{
    tma_copy copy = {.at = {at[0], at[1], at[2]}, .address = address};
    if ((uintptr_t)map % 64)
        simt_fault("the tensor map at %p is not aligned to 64 bytes", map);
    memcpy(&copy.map, map, sizeof copy.map);
    if (copy.map.magic != MACHINE_TENSOR_MAP_MAGIC)
        simt_fault("there is no tensor map at %p", map);
    if (at[0] * (int64_t)copy.map.stride_bytes[0] % PIECE_BYTES)
        simt_fault("a box starts at element %d of its row, which is not aligned to 16 bytes",
                   at[0]);
    copy.bytes = ROW_BYTES * copy.map.box[1] * copy.map.box[2];
    return copy;
}

static tma_copy *enqueue(tma_copy **list, const tma_copy *copy, size_t snapshot_bytes)
{
    tma_copy *queued = machine_allocate(sizeof *queued + snapshot_bytes);
    *queued = *copy;
    DL_APPEND(*list, queued);
    return queued;
}

static void retire(tma_copy **list, tma_copy *copy)
{
    DL_DELETE(*list, copy);
    free(copy);
}

/* Moves the part of the box that is inside the tensor. `image` is the box as it lies in LDS. */
static void transfer(const tma_copy *copy, char *image, bool load)
{
    const machine_tensor_map *map = &copy->map;
    const int64_t row_bytes = (int64_t)(map->shape[0] * map->stride_bytes[0]);
    for (uint32_t offset = 0; offset < copy->bytes; offset += PIECE_BYTES) {
        const uint32_t row = offset / ROW_BYTES;
        const int64_t x = copy->at[0] * (int64_t)map->stride_bytes[0] + offset % ROW_BYTES;
        const uint64_t y = (uint64_t)copy->at[1] + row % map->box[1];
        const uint64_t z = (uint64_t)copy->at[2] + row / map->box[1];
        if (x < 0 || x >= row_bytes || y >= map->shape[1] || z >= map->shape[2])
            continue;
        char *memory = map->base + z * map->stride_bytes[2] + y * map->stride_bytes[1] + x;
        char *piece = image + (lds_swizzle(copy->address + offset) - copy->address);
        const size_t bytes = row_bytes - x < PIECE_BYTES ? (size_t)(row_bytes - x) : PIECE_BYTES;
        memcpy(load ? piece : memory, load ? memory : piece, bytes);
    }
}

void simt_tma_prefetch(const void *map)
{
    describe(map, (const int[3]){0}, 0); /* for its checks */
}

static void load_into(tma_copy *copy, uint32_t address, uint32_t mbarrier)
{
    copy->address = address;
    copy->mbarrier = mbarrier;
    copy->owner = lds_owner(address, copy->bytes, ROW_BYTES, "a tensor load");
    if (mbarrier_owner(mbarrier, "a tensor load") != copy->owner)
        simt_fault("a tensor load and its mbarrier are in different blocks");
    memset(lds_at(copy->owner, address), MACHINE_GARBAGE, copy->bytes);
    enqueue(&current->loads, copy, 0);
}

void simt_tma_load(simt_u32 to, const void *map, const int at[3], simt_u32 mbarrier, simt_u32 ranks)
{
    tma_copy copy = describe(map, at, to);
    if (ranks == 0)
        load_into(&copy, to, mbarrier);
    for (uint32_t rank = 0; rank < 16; rank++)
        if (ranks >> rank & 1)
            load_into(&copy, simt_lds_address_in(to, rank), simt_lds_address_in(mbarrier, rank));
}

bool tma_land_one(void)
{
    tma_copy *chosen = current->loads, *each = NULL;
    uint32_t awaited = 0;
    DL_FOREACH (current->loads, each)
        if (mbarrier_is_awaited(each->owner, each->mbarrier) && machine_random(++awaited) == 0)
            chosen = each;
    if (!chosen)
        return false;
    char *image = lds_at(chosen->owner, chosen->address);
    transfer(chosen, memset(image, 0, chosen->bytes), true);
    mbarrier_complete_bytes(chosen->owner, chosen->mbarrier, chosen->bytes);
    retire(&current->loads, chosen);
    return true;
}

void simt_tma_store(const void *map, const int at[3], simt_u32 from)
{
    tma_copy copy = describe(map, at, from);
    if (at[0] < 0 || at[1] < 0 || at[2] < 0)
        simt_fault("a tensor store starts at (%d, %d, %d), before the tensor", at[0], at[1], at[2]);
    const char *image = lds_local(from, copy.bytes, ROW_BYTES, "a tensor store");
    copy.issuer = current->lane;
    copy.issuer_block = simt_block();
    copy.owner = copy.issuer->block;
    copy.group = copy.issuer->store_groups;
    memcpy(enqueue(&current->stores, &copy, copy.bytes)->snapshot, image, copy.bytes);
}

void simt_tma_commit(void)
{
    current->lane->store_groups++;
}

static bool is_due(const tma_copy *store, uint32_t pending_groups)
{
    return store->issuer == current->lane && store->issuer_block == simt_block() &&
           store->group + pending_groups < current->lane->store_groups;
}

static void finish_reading(tma_copy *store)
{
    if (memcmp(store->snapshot, lds_at(store->owner, store->address), store->bytes) != 0)
        simt_fault("the %u bytes at LDS offset %td changed while a tensor store was reading them",
                   store->bytes, lds_at(store->owner, store->address) - store->owner->lds);
    store->has_read = true;
}

static void finish_writing(tma_copy *store)
{
    transfer(store, store->snapshot, false);
    retire(&current->stores, store);
}

void simt_tma_wait(simt_u32 pending_groups, int only_reads)
{
    /* Let the other waves run ahead first: they may be about to overwrite the source. */
    tma_copy *each = NULL, *following = NULL;
    DL_FOREACH (current->stores, each)
        if (is_due(each, pending_groups) && !each->has_read) {
            lane_linger();
            break;
        }
    DL_FOREACH_SAFE (current->stores, each, following) {
        if (is_due(each, pending_groups) && !each->has_read)
            finish_reading(each);
        if (is_due(each, pending_groups) && !only_reads)
            finish_writing(each);
    }
}

void tma_notice_block_exit(const block *gone)
{
    const tma_copy *each = NULL;
    DL_FOREACH (current->loads, each)
        if (each->owner == gone)
            simt_fault("the block exits while a tensor load into its LDS is in flight");
    DL_FOREACH (current->stores, each)
        if (each->owner == gone && !each->has_read)
            simt_fault("the block exits while a tensor store may still read its LDS");
}

void tma_finish_launch(void)
{
    tma_copy *each = NULL, *following = NULL;
    DL_FOREACH_SAFE (current->stores, each, following)
        finish_writing(each);
    DL_FOREACH_SAFE (current->loads, each, following) /* a fault can leave some */
        retire(&current->loads, each);
}
