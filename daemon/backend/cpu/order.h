/* Rows of keys, for the ops of ops/order.h. */
#pragma once

#include "daemon/backend/cpu/values.h"

typedef struct key_row {
    char *data;
    ck_type type;
    int64_t size, step, length; /* the first two in bytes */
} key_row;

/* Rows lie along `axis`, and are numbered over the other axes. A scalar is a row of one. */
uint64_t key_row_count(const view *tensor, int64_t axis);
key_row key_row_at(const view *tensor, int64_t axis, uint64_t number);

/* An unsigned number that sorts as the key should. An integer's has the key's own width. */
uint64_t key_row_code(const key_row *row, int64_t index, ck_key_order order);

/* Those of up to VALUES_COUNT keys. */
void key_row_codes(const key_row *row, int64_t first, int count, ck_key_order order,
                   uint64_t *codes);

/* How many of the row's keys go before `code`, or with `right`, do not go after it. */
int64_t key_row_search(const key_row *row, ck_key_order order, uint64_t code, bool right);

void key_row_put_index(const key_row *row, int64_t place, int64_t index);

static inline void key_row_move(const key_row *to, int64_t place, const key_row *from,
                                int64_t index)
{
    char *target = to->data + place * to->step;
    const char *source = from->data + index * from->step;
    if (to->size == 4) /* the commonest, as one move */
        memcpy(target, source, 4);
    else
        memcpy(target, source, (size_t)to->size);
}
