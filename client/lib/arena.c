#include "client/lib/arena.h"

#include "client/lib/client.h"
#include "proto/memfd.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#define BLOCK_ALIGNMENT UINT64_C(256)
#define SMALLEST_ARENA (UINT64_C(1) << 20)
#define LARGEST_ARENA (UINT64_C(64) << 20)

/* A fork child must not hand out, or zero, its parent's memory. */
static bool takes_blocks(const arena *self)
{
    return !self->dedicated && self->fd >= 0;
}

static ck_status map_arena(ck_client *client, const channel_gift *from, arena **out, ck_error *err)
{
    void *memory;
    CK_TRY(memfd_map(from->fd, from->bytes, &memory, err));
    arena *self = malloc(sizeof *self);
    arena_block *whole = malloc(sizeof *whole);
    if (!self || !whole) {
        free(self);
        free(whole);
        munmap(memory, from->bytes);
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory to keep track of shared memory");
    }
    *self = (arena){.handle = from->handle, .fd = from->fd, .memory = memory, .bytes = from->bytes};
    *whole = (arena_block){.arena = self, .bytes = from->bytes};
    DL_APPEND(self->blocks, whole);
    DL_APPEND2(self->vacant, whole, prev_vacant, next_vacant);
    DL_APPEND(client->arenas, self);
    *out = self;
    return CK_OK;
}

ck_status arena_adopt(ck_client *client, const channel_gift *gift, ck_error *err)
{
    arena *adopted;
    arena_trim(client);
    return map_arena(client, gift, &adopted, err);
}

static ck_status create_arena(ck_client *client, uint64_t bytes, arena **out, ck_error *err)
{
    channel_gift made = {.bytes = bytes};
    CK_TRY(memfd_make("ckd-shared", bytes, &made.fd, err));
    ck_status status = channel_create_buffer(client, WIRE__CREATE_BUFFER__KIND__SHARED, bytes,
                                             made.fd, &made.handle, err);
    if (status == CK_OK && (status = map_arena(client, &made, out, err)) != CK_OK)
        channel_release(client, made.handle);
    if (status != CK_OK)
        close(made.fd);
    return status;
}

static ck_status add_arena(ck_client *client, uint64_t block_bytes, arena **out, ck_error *err)
{
    if (block_bytes <= ARENA_LARGEST_POOLED_BLOCK) {
        uint64_t bytes = SMALLEST_ARENA;
        const arena *each;
        DL_FOREACH (client->arenas, each)
            if (takes_blocks(each))
                bytes = MAX(bytes, MIN(2 * each->bytes, LARGEST_ARENA));
        while (bytes < block_bytes)
            bytes *= 2;
        /* Room to spare must not be what takes a user past a limit. */
        const ck_status status = create_arena(client, bytes, out, err);
        if (status != CK_ERR_LIMIT && status != CK_ERR_NO_MEMORY)
            return status;
    }
    CK_TRY(create_arena(client, roundup(block_bytes, (uint64_t)getpagesize()), out, err));
    (*out)->dedicated = block_bytes > ARENA_LARGEST_POOLED_BLOCK;
    return CK_OK;
}

static arena_block *find_vacancy(const ck_client *client, uint64_t bytes)
{
    const arena *each;
    arena_block *block;
    DL_FOREACH (client->arenas, each)
        if (takes_blocks(each))
            DL_FOREACH2 (each->vacant, block, next_vacant)
                if (block->bytes >= bytes)
                    return block;
    return NULL;
}

static void occupy(arena_block *block, uint64_t bytes)
{
    arena *self = block->arena;
    /* Without the memory to split it, the block is only larger than it need be. */
    arena_block *rest = block->bytes > bytes ? malloc(sizeof *rest) : NULL;
    if (rest) {
        *rest = (arena_block){
            .arena = self, .offset = block->offset + bytes, .bytes = block->bytes - bytes};
        block->bytes = bytes;
        DL_APPEND_ELEM(self->blocks, block, rest);
        DL_APPEND2(self->vacant, rest, prev_vacant, next_vacant);
    }
    DL_DELETE2(self->vacant, block, prev_vacant, next_vacant);
    block->in_use = true;
    self->blocks_in_use++;

    if (block->offset < self->dirty_bytes)
        memset(self->memory + block->offset, 0, MIN(bytes, self->dirty_bytes - block->offset));
    self->dirty_bytes = MAX(self->dirty_bytes, block->offset + bytes);
}

ck_status arena_allocate(ck_client *client, uint64_t bytes, arena_block **out, ck_error *err)
{
    bytes = roundup(MAX(bytes, 1), BLOCK_ALIGNMENT);
    arena_block *block = bytes <= ARENA_LARGEST_POOLED_BLOCK ? find_vacancy(client, bytes) : NULL;
    if (!block) {
        arena *added;
        CK_TRY(add_arena(client, bytes, &added, err));
        block = added->vacant;
    }
    occupy(block, bytes);
    *out = block;
    return CK_OK;
}

const arena_block *arena_block_at(const ck_client *client, const void *pointer)
{
    const arena *each;
    const arena_block *block;
    DL_FOREACH (client->arenas, each) {
        const uint64_t offset = (uintptr_t)pointer - (uintptr_t)each->memory;
        if (offset < each->bytes)
            DL_FOREACH (each->blocks, block)
                if (offset < block->offset + block->bytes)
                    return block->in_use ? block : NULL;
    }
    return NULL;
}

/* Both blocks are vacant. */
static void absorb_next(arena *self, arena_block *block)
{
    arena_block *next = block->next;
    block->bytes += next->bytes;
    /* NOLINTBEGIN(clang-analyzer-core.NullDereference): both lists hold both blocks */
    DL_DELETE(self->blocks, next);
    DL_DELETE2(self->vacant, next, prev_vacant, next_vacant);
    /* NOLINTEND(clang-analyzer-core.NullDereference) */
    free(next);
}

void arena_free(ck_client *client, arena_block *block)
{
    arena *self = block->arena;
    block->in_use = false;
    DL_PREPEND2(self->vacant, block, prev_vacant, next_vacant);
    if (block->next && !block->next->in_use)
        absorb_next(self, block);
    if (block != self->blocks && !block->prev->in_use)
        absorb_next(self, block->prev);
    if (--self->blocks_in_use == 0)
        arena_trim(client);
}

static void close_file(arena *self)
{
    if (self->fd >= 0)
        close(self->fd);
    self->fd = -1;
}

void arena_abandon_all(ck_client *client)
{
    arena *each;
    DL_FOREACH (client->arenas, each)
        close_file(each);
}

void arena_trim(ck_client *client)
{
    arena *each, *next, *kept = NULL;
    DL_FOREACH (client->arenas, each)
        if (!each->blocks_in_use && takes_blocks(each) && (!kept || each->bytes > kept->bytes))
            kept = each;

    DL_FOREACH_SAFE (client->arenas, each, next) {
        if (each->blocks_in_use || each == kept)
            continue;
        channel_release(client, each->handle);
        munmap(each->memory, each->bytes);
        close_file(each);
        DL_DELETE(client->arenas, each);
        free(each->blocks);
        free(each);
    }
}
