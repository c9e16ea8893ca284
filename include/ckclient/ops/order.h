/* Sorting, merging, top-k and searching. Part of ckclient.h.
 *
 * Keys are integers of 8 to 64 bits, or floats of any type. They compare as NumPy's do: -0 equals
 * +0, all NaNs are equal and come last, and equal keys keep their order. Keys and values are moved
 * bit for bit. Values may have any type but i4. `axis` is the last by default. */
#ifndef CKCLIENT_OPS_ORDER_H
#define CKCLIENT_OPS_ORDER_H

typedef struct ck_key_order {
    int64_t descending;
    int64_t nan_is_largest; /* so that a descending order starts with NaNs, as PyTorch's does */
} ck_key_order;

typedef enum ck_sort_results {
    CK_SORT_KEYS = 0, /* then the values, if there are any */
    CK_SORT_INDICES = 1,
    CK_SORT_KEYS_AND_INDICES = 2
} ck_sort_results;

/* CK_OP_SORT (keys, values?, offsets?). Values have the keys' shape.
 *
 * `offsets`, a vector of i32 or i64, cuts the axis into segments that are sorted apart. What lies
 * before the first offset is a segment too, as is what follows the last. Indices still count from
 * the start of the axis. Offsets that do not ascend cut it in unspecified places. */
typedef struct ck_sort_attributes {
    int64_t axis;
    ck_key_order order;
    int64_t results;    /* a ck_sort_results */
    int64_t index_type; /* CK_I64, the default, or CK_I32 */
    /* Integer keys compare by bits [begin_bit, end_bit) alone; an end of 0 means their width. A
     * sign bit among those counts as a sign. */
    int64_t begin_bit, end_bit;
} ck_sort_attributes;

/* CK_OP_MERGE (a, b, a_values?, b_values?) gives the keys, then any values. a and b are each in
 * order along the axis, and a's keys go before equal ones of b. If they are not in order, the
 * results hold an unspecified choice of their elements. */
typedef struct ck_merge_attributes {
    int64_t axis;
    ck_key_order order;
} ck_merge_attributes;

/* CK_OP_TOP_K (x) gives the first k keys of a sort, and their indices. */
typedef struct ck_top_k_attributes {
    int64_t axis;
    ck_key_order order; /* descending by default, which gives the largest */
    int64_t index_type;
    int64_t k; /* may be a size; at most the length of the axis */
} ck_top_k_attributes;

/* CK_OP_NTH (x) gives the key that a sort would put at `n`, and its index. The axis stays, with
 * size 1. */
typedef struct ck_nth_attributes {
    int64_t axis;
    ck_key_order order;
    int64_t index_type;
    int64_t n; /* from 0, or from the end if it is negative */
} ck_nth_attributes;

/* CK_OP_SEARCH (sorted, x) gives, for each element of x, how many keys go before it, as i64 or i32.
 * `sorted` is a vector, or else has a row for each row of x, along their last axes. */
typedef struct ck_search_attributes {
    ck_key_order order; /* that `sorted` is in */
    int64_t right;      /* counts equal keys too */
} ck_search_attributes;

#endif
