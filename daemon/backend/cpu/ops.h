/* The cpu backend's operations. A new one adds a file, a line here and a row in compute.c. */
#pragma once

#include "daemon/plan/batch.h"
#include "proto/spread.h"

/* Computes a step of one part, which has a result. It may share its loops with spread_loop(). */
typedef ck_status cpu_op(const step *work, ck_error *err);

cpu_op cpu_gemm; /* takes all the parts at once */
cpu_op cpu_copy_step;
/* ops/rows.h */
cpu_op cpu_map_step, cpu_rows, cpu_gather_or_pad;
/* ops/image.h */
cpu_op cpu_conv, cpu_pool, cpu_resize;
/* ops/attention.h */
cpu_op cpu_attention, cpu_rope, cpu_append;
/* ops/scan.h */
cpu_op cpu_reduce, cpu_segmented_reduce, cpu_reduce_by_key, cpu_scan, cpu_select, cpu_unique,
    cpu_histogram, cpu_difference;
/* ops/order.h */
cpu_op cpu_sort, cpu_merge, cpu_top_k, cpu_search;

void cpu_copy(const view *from, const view *to);

/* Fails the part's run with its op's fault. Any thread may call it. */
void cpu_fault(const step *work);

/* Refuses working memory that would take over half of what the host has free. malloc() would grant
 * it, and zero strides let a tiny buffer ask for it. */
ck_status cpu_check_room(uint64_t count, uint64_t bytes_each, ck_error *err);

/* On this backend an address is a host pointer. */
static inline char *cpu_pointer(uint64_t address)
{
    return (char *)(uintptr_t)address;
}
