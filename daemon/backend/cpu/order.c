/* Rows of keys, and the two ops that only read them in order: merge and search. */
#include "daemon/backend/cpu/order.h"

#include "proto/ir/order.h"
#include "proto/number.h"

#include <math.h>

uint64_t key_row_count(const view *tensor, int64_t axis)
{
    uint64_t count = 1;
    for (uint32_t i = 0; i < tensor->rank; i++)
        count *= i == axis ? 1 : (uint64_t)tensor->shape[i];
    return count;
}

key_row key_row_at(const view *tensor, int64_t axis, uint64_t number)
{
    key_row row = {cpu_pointer(tensor->address), tensor->type, (int64_t)ck_type_size(tensor->type),
                   .length = tensor->rank ? tensor->shape[axis] : 1};
    for (uint32_t i = tensor->rank; i-- > 0 && row.length > 0;) {
        if (i == axis || tensor->shape[i] == 1)
            continue;
        row.data += (int64_t)(number % (uint64_t)tensor->shape[i]) * tensor->strides[i] * row.size;
        number /= (uint64_t)tensor->shape[i];
    }
    if (row.length > 1)
        row.step = tensor->strides[axis] * row.size;
    return row;
}

/* For the bits of a float whose sign is `sign`. */
static inline uint64_t code_of_float(uint64_t bits, uint64_t sign, uint64_t infinity,
                                     ck_key_order order)
{
    const uint64_t size = bits & (sign - 1), all = 2 * sign - 1;
    const uint64_t code = (bits & sign ? sign - size : sign + size) ^ (order.descending ? all : 0);
    return size <= infinity ? code : order.nan_is_largest ? 0 : all;
}

static inline uint32_t code_of_single(float value, ck_key_order order)
{
    return (uint32_t)code_of_float(number_bits(value), 1u << 31, number_bits(INFINITY), order);
}

uint64_t key_row_code(const key_row *row, int64_t index, ck_key_order order)
{
    const char *key = row->data + index * row->step;
    if (number_is_float(row->type) && row->type != CK_F64)
        return code_of_single((float)number_load(key, row->type, 0), order);
    uint64_t code = 0;
    memcpy(&code, key, (size_t)row->size);
    const uint64_t sign = UINT64_C(1) << (8 * row->size - 1);
    if (row->type == CK_F64)
        return code_of_float(code, sign, UINT64_C(0x7ff) << 52, order);
    code ^= number_is_unsigned(row->type) ? 0 : sign;
    return order.descending ? code ^ (2 * sign - 1) : code;
}

WIDEST_VECTORS static void code_singles(uint64_t *restrict codes, const float *keys, int count,
                                        ck_key_order order)
{
    for (int i = 0; i < count; i++)
        codes[i] = code_of_single(keys[i], order);
}

void key_row_codes(const key_row *row, int64_t first, int count, ck_key_order order,
                   uint64_t *codes)
{
    if (!number_is_float(row->type) || row->type == CK_F64) {
        for (int i = 0; i < count; i++)
            codes[i] = key_row_code(row, first + i, order);
        return;
    }
    values keys;
    values_load(
        &keys, 0,
        (values_run){(uintptr_t)(row->data + first * row->step), row->step, row->type, count});
    code_singles(codes, keys.floats, count, order);
}

int64_t key_row_search(const key_row *row, ck_key_order order, uint64_t code, bool right)
{
    int64_t low = 0, high = row->length;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        const uint64_t found = key_row_code(row, middle, order);
        if (right ? found <= code : found < code)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void key_row_put_index(const key_row *row, int64_t place, int64_t index)
{
    memcpy(row->data + place * row->step, &index, (size_t)row->size);
}

static void merge_rows(void *context, share part)
{
    const step *work = context;
    const ck_merge_attributes *with = &work->op->with.merge;
    const unsigned results = work->results[1].count ? 2 : 1;
    for (uint64_t number = part.first; number < part.end; number++) {
        key_row from[4] = {{0}}, to[2] = {{0}};
        for (unsigned i = 0; i < 2 * results; i++)
            from[i] = key_row_at(work->operands[i].parts, with->axis, number);
        for (unsigned i = 0; i < results; i++)
            to[i] = key_row_at(work->results[i].parts, with->axis, number);

        int64_t next[2] = {0, 0};
        for (int64_t place = 0; place < to[0].length; place++) {
            const unsigned side =
                next[0] == from[0].length ||
                (next[1] < from[1].length && key_row_code(&from[1], next[1], with->order) <
                                                 key_row_code(&from[0], next[0], with->order));
            for (unsigned i = 0; i < results; i++)
                key_row_move(&to[i], place, &from[2 * i + side], next[side]);
            next[side]++;
        }
    }
}

ck_status cpu_merge(const step *work, ck_error *err)
{
    (void)err;
    const view *keys = work->result.parts;
    const int64_t axis = work->op->with.merge.axis;
    if (!view_is_empty(keys))
        spread_loop(merge_rows, (void *)work, key_row_count(keys, axis),
                    (uint64_t)keys->shape[axis] * IR_READ_COST);
    return CK_OK;
}

static void search_elements(void *context, share part)
{
    const step *work = context;
    const ck_search_attributes *with = &work->op->with.search;
    const view *sorted = work->operands[IR_SEARCH_SORTED].parts,
               *x = work->operands[IR_SEARCH_X].parts;
    const int64_t axis = (int64_t)x->rank - 1;
    const uint64_t length = (uint64_t)key_row_at(x, axis, 0).length;
    for (uint64_t item = part.first; item < part.end;) {
        const key_row keys = key_row_at(sorted, sorted->rank - 1, item / length),
                      sought = key_row_at(x, axis, item / length),
                      places = key_row_at(work->result.parts, axis, item / length);
        for (int64_t i = (int64_t)(item % length); i < sought.length && item < part.end;
             i++, item++)
            key_row_put_index(&places, i,
                              key_row_search(&keys, with->order,
                                             key_row_code(&sought, i, with->order), with->right));
    }
}

ck_status cpu_search(const step *work, ck_error *err)
{
    (void)err;
    const view *places = work->result.parts;
    if (!view_is_empty(places))
        spread_loop(search_elements, (void *)work, tensor_elements(places->rank, places->shape),
                    IR_ORDER_DEPTH);
    return CK_OK;
}
