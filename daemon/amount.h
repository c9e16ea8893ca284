/* Amounts, as operators write them. */
#pragma once

#include <stdint.h>

/* Reads 4096, 512M, 20GiB, "1.5 GB" and the like: in any spelling, K, M, G and T are powers of
 * 1024. Gives 0 for anything else, and for more than INT64_MAX. */
uint64_t amount_read(const char *text);

/* Reads 1% to 100%, or gives 0. */
uint64_t amount_read_percent(const char *text);
