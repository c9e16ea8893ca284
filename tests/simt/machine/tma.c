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
    machine_window_map windows; /* instead, if it has pixels */
    int at[5], tap[3];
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

/* From its first pixel a box moves through the corners that the map allows, the first axis of space
 * the fastest, and on into the next image. */
static void gather(const tma_copy *copy, char *image)
{
    const machine_window_map *map = &copy->windows;
    int64_t at[5] = {copy->at[0], copy->at[1], copy->at[2], copy->at[3], copy->at[4]};
    const int64_t left = ((int64_t)map->last[0] + 1 - at[0]) * (int64_t)map->stride_bytes[0];
    for (uint32_t row = 0; row < map->pixels; row++) {
        const char *memory = map->base;
        bool inside = true;
        for (int axis = 0; axis < 5 && inside; axis++) {
            const int64_t element = at[axis] + (axis % 4 ? copy->tap[axis - 1] : 0);
            inside = element >= 0 && element <= map->last[axis];
            memory += inside ? (uint64_t)element * map->stride_bytes[axis] : 0;
        }
        for (uint32_t byte = 0; inside && byte < ROW_BYTES && byte < left; byte += PIECE_BYTES)
            memcpy(image + (lds_swizzle(copy->address + row * ROW_BYTES + byte) - copy->address),
                   memory + byte, left - byte < PIECE_BYTES ? (size_t)(left - byte) : PIECE_BYTES);
        int axis = 1;
        for (; axis < 4; axis++) {
            at[axis] += map->steps[axis - 1];
            if (at[axis] <= (int64_t)map->last[axis] + map->upper[axis - 1])
                break;
            at[axis] = map->lower[axis - 1];
        }
        at[4] += axis == 4;
    }
}

void simt_tma_prefetch(const void *map)
{
    if (((const machine_window_map *)map)->magic == MACHINE_WINDOW_MAP_MAGIC)
        return;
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

static void load_for(tma_copy copy, uint32_t mbarrier, uint32_t ranks)
{
    const uint32_t to = copy.address;
    if (ranks == 0)
        load_into(&copy, to, mbarrier);
    for (uint32_t rank = 0; rank < 16; rank++)
        if (ranks >> rank & 1)
            load_into(&copy, simt_lds_address_in(to, rank), simt_lds_address_in(mbarrier, rank));
}

void simt_tma_load(simt_u32 to, const void *map, const int at[3], simt_u32 mbarrier, simt_u32 ranks)
{
    load_for(describe(map, at, to), mbarrier, ranks);
}

void simt_tma_load_windows(simt_u32 to, const void *map, int is_flat, const int at[5],
                           const int tap[3], simt_u32 mbarrier, simt_u32 ranks)
{
    tma_copy copy = {.at = {at[0], at[1], at[2], is_flat ? 0 : at[3], at[4]},
                     .tap = {tap[0], tap[1], is_flat ? 0 : tap[2]},
                     .address = to};
    const machine_window_map *windows = memcpy(&copy.windows, map, sizeof copy.windows);
    if (windows->magic != MACHINE_WINDOW_MAP_MAGIC || windows->is_flat != (is_flat != 0))
        simt_fault("there is no map of windows with %d axes at %p", is_flat ? 4 : 5, map);
    if (at[0] * (int64_t)windows->stride_bytes[0] % PIECE_BYTES)
        simt_fault("a box starts at channel %d, which is not aligned to 16 bytes", at[0]);
    for (int i = 0; i < 3; i++)
        if (copy.at[i + 1] < windows->lower[i] ||
            copy.at[i + 1] > (int64_t)windows->last[i + 1] + windows->upper[i] ||
            (unsigned)copy.tap[i] >= (is_flat ? 256u : 32u))
            simt_fault("the corner %d or the tap %d is out of range on axis %d of space",
                       copy.at[i + 1], copy.tap[i], i);
    copy.bytes = ROW_BYTES * windows->pixels;
    load_for(copy, mbarrier, ranks);
}

void simt_send_chunk(simt_u32 to, const simt_u32 words[4], simt_u32 mbarrier)
{
    block *owner = lds_owner(to, PIECE_BYTES, PIECE_BYTES, "st.async");
    if (mbarrier_owner(mbarrier, "st.async") != owner)
        simt_fault("an st.async and its mbarrier are in different blocks");
    memcpy(lds_at(owner, to), words, PIECE_BYTES);
    mbarrier_complete_bytes(owner, mbarrier, PIECE_BYTES);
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
    memset(image, 0, chosen->bytes);
    if (chosen->windows.pixels)
        gather(chosen, image);
    else
        transfer(chosen, image, true);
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
