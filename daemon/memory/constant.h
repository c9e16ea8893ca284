/* Read-only buffers, of which equal ones of one user are stored once. Each lives in a sealed memfd;
 * residency.h brings it to the device. Its `address` is 0, so its views hold only offsets. */
#pragma once

#include "daemon/memory/buffer.h"

#include <sys/types.h>

/* Gives a reference to the constant that holds the first `bytes` of a sealed memfd. Slow. If it
 * takes the descriptor, it puts -1 in *fd. The account's user pays for one that is new. */
ck_status constant_create_for(memory *home, uid_t user, quota_account *account, int *fd,
                              uint64_t bytes, buffer **out, ck_error *err);

static inline ck_status constant_create(memory *home, uid_t user, int *fd, uint64_t bytes,
                                        buffer **out, ck_error *err)
{
    return constant_create_for(home, user, NULL, fd, bytes, out, err);
}

/* The same constant on another device. Slow. */
ck_status constant_copy(const buffer *source, memory *home, quota_account *account, buffer **out,
                        ck_error *err);

/* Its sealed host copy, for memfd_read() or a read-only mapping. It stays the constant's. */
int constant_file(const buffer *self);

/* Of its bytes. */
uint64_t constant_hash(const buffer *self);

/* The same as creating one, from a memfd that the daemon has filled, which it seals. That needs
 * MFD_ALLOW_SEALING, and no writable mapping. It takes the descriptor, even if it fails. */
ck_status constant_derive(memory *home, uid_t user, quota_account *account, int fd, uint64_t bytes,
                          buffer **out, ck_error *err);

/* Keep constant_saved up to date. They ignore other kinds of buffer. */
void constant_handle_added(buffer *self);
void constant_handle_removed(buffer *self);
