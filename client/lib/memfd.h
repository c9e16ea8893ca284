/* Sealed memory files. The caller closes *fd. */
#pragma once

#include <ckclient.h>

/* Zeros, sealed against resizing. */
ck_status memfd_create_shared(uint64_t bytes, int *fd, ck_error *err);

/* A copy of `data`, sealed against all change. */
ck_status memfd_create_constant(const void *data, uint64_t bytes, int *fd, ck_error *err);

ck_status memfd_map(int fd, uint64_t bytes, void **out, ck_error *err);
ck_status memfd_read(int fd, uint64_t offset, void *data, uint64_t bytes, ck_error *err);
