/* Sorting, merging, top-k and searching. Part of ckclient.h. */
#ifndef CKCLIENT_OPS_ORDER_H
#define CKCLIENT_OPS_ORDER_H

typedef struct ck_sort_attributes {
    int64_t axis;
} ck_sort_attributes;

typedef struct ck_merge_attributes {
    int64_t axis;
} ck_merge_attributes;

typedef struct ck_top_k_attributes {
    int64_t axis;
} ck_top_k_attributes;

typedef struct ck_nth_attributes {
    int64_t axis;
} ck_nth_attributes;

typedef struct ck_search_attributes {
    int64_t axis;
} ck_search_attributes;

#endif
