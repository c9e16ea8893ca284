/* Compiled and checked kernels, and the tuner's choices, in one SQLite file. It is disposable:
 * whatever goes wrong with it costs a compile and a log line.
 * Any thread may use it, and a NULL cache holds nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <xxhash.h>

typedef struct cache cache;

/* A corrupt file is replaced, and one that cannot be used now is tried again at each use. Past the
 * limit on its size, the least recently used entries go. */
cache *cache_open(const char *directory);
void cache_close(cache *store);

/* The caller frees *code. */
bool cache_get(cache *store, XXH128_hash_t key, void **code, size_t *bytes);
void cache_put(cache *store, XXH128_hash_t key, const void *code, size_t bytes);

/* Past this many, over all contexts, the choices that were written longest ago go. */
#define CACHE_MAX_CHOICES 32768

/* A choice is three texts, which mean nothing to the cache. */
typedef struct cache_choice {
    const char *problem, *kernel, *schedule;
} cache_choice;

/* Each replaces the context's earlier choice for its problem. */
void cache_put_choices(cache *store, XXH128_hash_t context, const cache_choice *choices,
                       size_t count);

/* Oldest first. `visit` must not use the cache. */
void cache_visit_choices(cache *store, XXH128_hash_t context,
                         void (*visit)(void *visitor, const cache_choice *choice), void *visitor);
