/* Compiled and checked kernels, in one SQLite file. It is disposable: whatever goes wrong with it
 * costs a compile and a log line. Any thread may use it, and a NULL cache holds nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <xxhash.h>

#define CACHE_MAX_BYTES (256u << 20)

typedef struct cache cache;

/* Replaces a corrupt file. Past `max_bytes` of code, the least recently used entries go. */
cache *cache_open(const char *directory, size_t max_bytes);
void cache_close(cache *store);

/* The caller frees *code. */
bool cache_get(cache *store, XXH128_hash_t key, void **code, size_t *bytes);
void cache_put(cache *store, XXH128_hash_t key, const void *code, size_t bytes);
