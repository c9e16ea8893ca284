/* One GPU's loaded kernels. Threads of its own compile, check and load what is asked of it. */
#pragma once

#include "daemon/backend/hip/cache.h"
#include "daemon/backend/hip/queue.h"
#include "daemon/backend/hip/target.h"

#include <stdatomic.h>

/* Past this many, the specialised kernels that were used least recently are unloaded. */
#define LIBRARY_MAX_LOADED 512
#define LIBRARY_MAX_FAILED 1024  /* specialised kernels whose failure is remembered */
#define LIBRARY_MAX_TITLES 16384 /* past which new kernels are reported as "unnamed" */

typedef struct library library;

/* `finished` counts the device's finished batches. `cache_dir` may be NULL. */
ck_status library_open(const gpu *on, const _Atomic uint64_t *finished, const char *cache_dir,
                       library **out, ck_error *err);
/* Ends the compiles, and fails those who wait for them. Loaded kernels stay. */
void library_stop(library *kernels);
/* NULL is allowed. */
void library_close(library *kernels);

/* The kernels' tiles, for their checks. Set it before any is asked for. */
void library_set_target(library *kernels, const target *path);

/* Asks for general kernels, even those that have lately failed to build. While the limit on pending
 * compiles is reached it refuses, unless *is_admitted, which it sets once it has asked for one. */
ck_status library_order(library *kernels, const kernel_spec *specs, size_t count, bool *is_admitted,
                        ck_error *err);

/* Waits for kernels that then stay loaded, or for the first failure among them. */
ck_status library_require(library *kernels, const kernel_spec *specs, size_t count,
                          const kernel **out, ck_error *err);
/* The same on the device's thread, whose wait is then no hang. */
ck_status library_require_for_batch(library *kernels, const kernel_spec *spec, const kernel **out,
                                    ck_error *err);

/* The kernel if it is loaded, which it then stays until batch number `serial` has finished.
 * Otherwise NULL, at once, and the kernel is on its way unless it has failed lately, or too many
 * others are. */
const kernel *library_request(library *kernels, const kernel_spec *spec, uint64_t serial);

/* For work outside batches. *out is NULL while the kernel is on its way; otherwise the kernel stays
 * loaded until it is unpinned. */
ck_status library_pin(library *kernels, const kernel_spec *spec, const kernel **out, ck_error *err);
/* Pins a kernel that is loaded. */
void library_keep(library *kernels, const kernel *code);
void library_unpin(library *kernels, const kernel *code);

/* It may be NULL, and lasts as long as the library. */
cache *library_cache(library *kernels);

/* The kernels that are on their way. */
uint64_t library_pending(library *kernels);
