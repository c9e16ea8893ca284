/* Sealed memory files. */
#pragma once

#include <ckclient.h>

/* Creates one that nobody can resize or seal further. */
ck_status memfd_make(const char *name, uint64_t bytes, int *out, ck_error *err);

/* The same, with a copy of `data` that nobody can change. */
ck_status memfd_make_constant(const void *data, uint64_t bytes, int *out, ck_error *err);

/* Or in pieces: one that grows as it is written, until it is sealed at its final size. */
ck_status memfd_start_constant(int *out, ck_error *err);
ck_status memfd_write(int fd, uint64_t offset, const void *data, uint64_t bytes, ck_error *err);
ck_status memfd_seal_constant(int fd, uint64_t bytes, ck_error *err);

/* Whether it is a file in memory, as a memfd is. It never waits. */
bool memfd_has_seals(int fd);

/* Checks that a client's descriptor is a memfd with these F_SEAL_ flags and at least this size. */
ck_status memfd_check(int fd, int seals, uint64_t bytes, ck_error *err);

/* Maps it for reading and writing, if it has that many bytes. */
ck_status memfd_map(int fd, uint64_t bytes, void **out, ck_error *err);

/* A second mapping of the same pages, since a driver pins an address for one device only. */
ck_status memfd_map_again(void *mapped, uint64_t bytes, void **out, ck_error *err);

ck_status memfd_read(int fd, uint64_t offset, void *to, uint64_t bytes, ck_error *err);
