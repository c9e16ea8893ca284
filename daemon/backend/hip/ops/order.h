/* What the runners that sort, merge, select and search share. Their kernels take rows of
 * neighbouring elements, and keys in words of 32 or 64 bits. */
#pragma once

#include "daemon/backend/hip/family.h"
#include "kernels/abi/order.h"

/* A launch on AMD has fewer than 2^32 threads. */
#define ORDER_MOST_BLOCKS (1 << 22)

/* Places in a spec's `detail`. */
enum { ORDER_WORD_BYTES, ORDER_ITEMS, ORDER_OWN_DETAILS };

kernel_spec order_spec(spec_kind kind, int key_bytes, int threads, int items, int resident);

static inline int order_tile(const kernel_spec *spec)
{
    return spec->threads * spec->detail[ORDER_ITEMS];
}

/* The parts of a kernel's name, and of its config, that all have. */
void order_name(const char *stem, const kernel_spec *spec, FILE *out);
void order_configure(const kernel_spec *spec, FILE *out);

/* Compares whole keys. */
abi_key_format order_format(ck_type type, ck_key_order order);

/* A view of rank 0 is one row of one element. */
int64_t order_length(const view *tensor, int64_t axis);
int64_t order_row_count(const view *tensor, int64_t axis);

/* The rows along an axis, in scratch memory if they lie otherwise. One that is absent gives zeros.
 * After its kernels, a result goes to order_deliver(). */
ck_status order_input(stage *on, const view *tensor, int64_t axis, abi_lists *out, ck_error *err);
ck_status order_output(stage *on, const view *tensor, int64_t axis, abi_lists *out, ck_error *err);
ck_status order_deliver(stage *on, abi_lists written, const view *tensor, int64_t axis,
                        ck_error *err);

ck_status order_scratch(stage *on, int64_t rows, int64_t length, int bytes, abi_lists *out,
                        ck_error *err);

/* Rows of random integers of 4 or 8 bytes, with many ties, for a kernel's check. */
view order_trial_rows(trial *data, int bytes, int64_t rows, int64_t length);
/* The same, but ascending through 0, in steps that depend on the length. */
view order_trial_sorted(trial *data, int bytes, int64_t rows, int64_t length);
