/* The file that holds one version of a published program. docs/publishing.md gives its layout. All
 * of these are slow. */
#pragma once

#include "proto/ckd.pb-c.h"

#include <ckclient.h>

/* An upper bound on the file's size. */
uint64_t store_file_bytes(const Wire__Manifest *manifest);

/* Writes the buffers, whose descriptors are `sources`, then the manifest with their checksums
 * filled in, and waits for the disk. */
ck_status store_file_write(int file, Wire__Manifest *manifest, const int *sources, ck_error *err);

/* Checks all but the buffers' contents. Free *out with wire__manifest__free_unpacked(). */
ck_status store_file_read_manifest(int file, Wire__Manifest **out, ck_error *err);

/* Gives a memfd, not yet sealed, with a buffer's checked contents. *position starts at 0, and leads
 * through the buffers in order. A wrong checksum is CK_ERR_INVALID. */
ck_status store_file_read_buffer(int file, const Wire__Manifest *manifest, size_t index,
                                 uint64_t *position, int *out, ck_error *err);

/* What identifies the version: it depends on the description and the buffers alone. */
uint64_t store_file_hash(const Wire__Manifest *manifest);
