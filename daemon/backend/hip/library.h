/* One GPU's loaded kernels. Threads of its own compile, check and load what is asked of it. */
#pragma once

#include "daemon/backend/hip/cache.h"
#include "daemon/backend/hip/queue.h"
#include "daemon/backend/hip/target.h"

#include <stdatomic.h>

/* Past this many, the specialised kernels that were used least recently are unloaded. */
#define LIBRARY_MAX_LOADED 512

typedef struct library library;

/* `finished` counts the device's finished batches. `cache_dir` may be NULL. */
ck_status library_open(const gpu *on, const _Atomic uint64_t *finished, const char *cache_dir,
                       library **out, ck_error *err);
/* Waits for the compiles that have begun, and drops the rest. NULL is allowed. */
void library_close(library *kernels);

/* The kernels' tiles, for their checks. Set it before any is asked for. */
void library_set_target(library *kernels, const target *path);

/* Waits for kernels that then stay loaded, or for the first failure among them. With NULL for `out`
 * it only asks for them. */
ck_status library_require(library *kernels, const kernel_spec *specs, size_t count,
                          const kernel **out, ck_error *err);

/* The kernel if it is loaded, which it then stays until batch number `serial` has finished.
 * Otherwise NULL, at once, and the kernel is on its way unless it has failed before, or too many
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
