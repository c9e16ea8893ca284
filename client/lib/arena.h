/* Shared memory: a few large buffers of the daemon's, cut into blocks without a system call. */
#pragma once

#include "client/lib/channel.h"

#define ARENA_LARGEST_POOLED_BLOCK (UINT64_C(8) << 20)

typedef struct arena_block arena_block;

typedef struct arena {
    uint64_t handle; /* the daemon's, if channel_knows() it */
    int fd;          /* kept for the next daemon; -1 in a fork child, for its parent's arenas */
    char *memory;
    uint64_t bytes;
    uint64_t dirty_bytes; /* what lies beyond has never been handed out, and is still zero */
    uint64_t blocks_in_use;
    bool dedicated;      /* to one large block */
    arena_block *blocks; /* in the order of their addresses */
    arena_block *vacant;
    struct arena *prev, *next;
} arena;

struct arena_block {
    arena *arena;
    uint64_t offset, bytes;
    bool in_use;
    struct buffer *owner; /* for its user to set */
    arena_block *prev, *next;
    arena_block *prev_vacant, *next_vacant;
};

/* Maps a shared buffer that the daemon knows, and on success keeps its descriptor. */
ck_status arena_adopt(ck_client *client, const channel_gift *gift, ck_error *err);

/* A block of zeros, aligned to 256 bytes. May wait. */
ck_status arena_allocate(ck_client *client, uint64_t bytes, arena_block **out, ck_error *err);

/* The block in use that holds this byte, or NULL. */
const arena_block *arena_block_at(const ck_client *client, const void *pointer);

/* Requires that no unfinished run uses the block. */
void arena_free(ck_client *client, arena_block *block);

/* Returns every empty arena but the largest that can still be used. */
void arena_trim(ck_client *client);

/* Leaves them mapped for the blocks in use, but hands out no more of them. */
void arena_abandon_all(ck_client *client);
