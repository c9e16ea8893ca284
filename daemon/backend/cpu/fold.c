#include "daemon/backend/cpu/fold.h"

#include "daemon/backend/cpu/totals.h"
#include "proto/ir/fold.h"
#include "proto/number.h"

#include <sys/param.h>

#define FEWEST_COLUMNS 8
#define SHORTEST_LINE 20 /* that is worth the calls for a fold of its own */
#define DENSE_COUNT 4096 /* floats at once, which stay in L1 for a second pass */

static fold_value of_whole(int64_t whole, ck_type type)
{
    return (fold_value){type == CK_U64 ? (double)(uint64_t)whole : (double)whole, whole};
}

fold_value fold_load(const view *tensor, int64_t offset)
{
    const void *array = cpu_pointer(tensor->address);
    if (number_is_float(tensor->type))
        return (fold_value){.real = number_load(array, tensor->type, (size_t)offset)};
    return of_whole(number_load_integer(array, tensor->type, (size_t)offset), tensor->type);
}

void fold_store(const view *tensor, int64_t offset, fold_value value)
{
    if (number_is_float(tensor->type))
        number_store(cpu_pointer(tensor->address), tensor->type, (size_t)offset, value.real);
    else
        number_store_integer(cpu_pointer(tensor->address), tensor->type, (size_t)offset,
                             value.whole);
}

bool fold_starts_run(const view *keys, int64_t index)
{
    if (index == 0)
        return true;
    const fold_value a = fold_load(keys, (index - 1) * keys->strides[0]),
                     b = fold_load(keys, index * keys->strides[0]);
    return a.whole != b.whole || (a.real != b.real && !(isnan(a.real) && isnan(b.real)));
}

int64_t fold_offset(const view *tensor, uint32_t axes, int64_t index)
{
    int64_t offset = 0;
    for (uint32_t i = tensor->rank; i-- > 0 && index > 0;) {
        if (axes >> i & 1u) {
            offset += index % tensor->shape[i] * tensor->strides[i];
            index /= tensor->shape[i];
        }
    }
    return offset;
}

int64_t fold_count(const view *tensor, uint32_t axes)
{
    uint64_t count = 1; /* which may wrap on its way to 0 */
    for (uint32_t i = 0; i < tensor->rank; i++)
        count *= axes >> i & 1u ? (uint64_t)tensor->shape[i] : 1;
    return (int64_t)count;
}

values_run fold_run(const view *tensor, uint32_t others, int64_t row, uint32_t axis, int64_t first,
                    int64_t count)
{
    const int64_t offset = fold_offset(tensor, others, row) + first * tensor->strides[axis];
    return values_run_of(line_of(tensor, offset, axis), (int)count);
}

static bool seeks_least(ck_fold fold)
{
    return fold == CK_FOLD_MIN || fold == CK_FOLD_ARG_MIN;
}

folder fold_start(int64_t fold, ck_type type)
{
    folder fresh = {(ck_fold)fold, type, .best = -1};
    if (fold == CK_FOLD_PRODUCT)
        fresh.value = (fold_value){1, 1};
    if (!ir_fold_compares(fold))
        return fresh;
    /* Storing saturates, which finds the type's extreme. */
    const double extreme = seeks_least(fresh.fold) ? INFINITY : -INFINITY;
    uint64_t element = 0;
    number_store(&element, type, 0, type == CK_BOOL ? extreme > 0 : extreme);
    fresh.value = fold_load(&(view){(uintptr_t)&element, .type = type}, 0);
    return fresh;
}

static bool beats(const folder *self, fold_value next)
{
    const fold_value low = seeks_least(self->fold) ? next : self->value;
    const fold_value high = seeks_least(self->fold) ? self->value : next;
    if (number_is_float(self->type))
        return low.real < high.real || (isnan(next.real) && !isnan(self->value.real));
    return self->type == CK_U64 ? (uint64_t)low.whole < (uint64_t)high.whole
                                : low.whole < high.whole;
}

void fold_take(folder *self, fold_value next)
{
    fold_value *value = &self->value;
    if (self->fold == CK_FOLD_PRODUCT) {
        value->real *= next.real;
        value->whole = (int64_t)((uint64_t)value->whole * (uint64_t)next.whole);
    } else if (!ir_fold_compares(self->fold)) {
        value->real += next.real;
        value->whole = (int64_t)((uint64_t)value->whole + (uint64_t)next.whole);
    } else if (self->count == 0 || beats(self, next)) {
        *value = next;
        self->best = self->count;
    }
    self->count++;
}

/* Of a block of floats that are held as `type`, only the best can change the fold. */
static void take_best(folder *self, const void *block, ck_type type, int count)
{
    const double sign = seeks_least(self->fold) ? -1 : 1;
    const fold_value best = {sign * totals_largest(block, type, count, sign)};
    if (self->count == 0 || beats(self, best)) {
        self->value = best;
        if (ir_fold_is_arg(self->fold) || !isnormal(best.real)) { /* as the first has its sign */
            const int at = totals_find(block, type, count, best.real);
            self->value.real = number_load(block, type, (size_t)at);
            self->best = self->count + at;
        }
    }
    self->count += count;
}

static void take_reals(folder *self, const void *block, ck_type type, int count)
{
    if (ir_fold_compares(self->fold)) {
        take_best(self, block, type, count);
    } else if (self->fold != CK_FOLD_PRODUCT) {
        self->value.real += totals_sum(block, type, count);
        self->count += count;
    } else {
        for (int i = 0; i < count; i++)
            fold_take(self, (fold_value){number_load(block, type, (size_t)i)});
    }
}

static void take_loaded(folder *self, const line *from, int64_t length)
{
    for (int64_t done = 0; done < length; done += VALUES_COUNT) {
        const int count = (int)MIN(length - done, VALUES_COUNT);
        const line rest = {from->array, from->type, from->first + done * from->stride,
                           from->stride};
        values room;
        const values *block = values_of(&room, from->type, values_run_of(rest, count));
        if (number_is_float(self->type))
            take_reals(self, block, self->type == CK_F64 ? CK_F64 : CK_F32, count);
        else
            for (int i = 0; i < count; i++)
                fold_take(self, of_whole(block->integers[i], self->type));
    }
}

void fold_take_line(folder *self, const line *from, int64_t length)
{
    if (from->type != CK_F32 || from->stride != 1) {
        take_loaded(self, from, length);
        return;
    }
    for (int64_t done = 0; done < length; done += DENSE_COUNT)
        take_reals(self, (const float *)from->array + from->first + done, CK_F32,
                   (int)MIN(length - done, DENSE_COUNT));
}

void fold_finish(const folder *self, const view *result, int64_t offset)
{
    if (self->fold == CK_FOLD_MEAN) {
        const double mean = self->count ? self->value.real / (double)self->count : NAN;
        number_store(cpu_pointer(result->address), result->type, (size_t)offset,
                     number_is_float(result->type) ? mean : trunc(mean));
    } else {
        fold_store(result, offset,
                   ir_fold_is_arg(self->fold) ? (fold_value){.whole = self->best} : self->value);
    }
}

int fold_axis_across(const view *x, uint32_t axes)
{
    const uint32_t ignored = fold_count(x, axes) < SHORTEST_LINE ? axes : 0;
    int closest = -1;
    for (uint32_t i = 0; i < x->rank; i++)
        if (x->shape[i] > 1 && !(ignored >> i & 1u) &&
            (closest < 0 || x->strides[i] < x->strides[closest]))
            closest = (int)i;
    return closest < 0 || axes >> closest & 1u || x->shape[closest] < FEWEST_COLUMNS ? -1 : closest;
}

void fold_columns_start(fold_columns *self, ck_type result, int count)
{
    self->type = number_is_float(result) ? CK_F64 : CK_I64;
    values_fill(&self->totals, self->type, 0, count);
}

WIDEST_VECTORS static void add_columns(fold_columns *restrict self, values_run x)
{
    if (x.type == CK_F32 && x.stride == sizeof(float)) {
        const float *dense = (const float *)cpu_pointer(x.address);
        for (int i = 0; i < x.count; i++)
            self->totals.doubles[i] += dense[i];
        return;
    }
    values next;
    values_load_as(&next, self->type, x);
    for (int i = 0; self->type == CK_F64 && i < x.count; i++)
        self->totals.doubles[i] += next.doubles[i];
    for (int i = 0; self->type != CK_F64 && i < x.count; i++)
        ((uint64_t *)self->totals.integers)[i] += (uint64_t)next.integers[i];
}

void fold_columns_add(fold_columns *self, values_run x)
{
    add_columns(self, x);
}

void fold_columns_store(const fold_columns *self, values_run to)
{
    values spare, *place = values_in_place(to);
    const values *result =
        values_convert(place ? place : &spare, to.type, &self->totals, self->type, to.count);
    if (result != place)
        values_store(to, result, 0);
}

WIDEST_VECTORS static void challenge(fold_contest *restrict self, const float *x, int count,
                                     float sign, int64_t place, bool keeps_places)
{
    for (int i = 0; i < count; i++) {
        const float best = self->best.floats[i], next = x[i];
        const bool wins = !(sign * next <= sign * best) & !isnan(best);
        self->best.floats[i] = wins ? next : best;
        if (keeps_places)
            self->places.integers[i] = wins ? place : self->places.integers[i];
    }
}

void fold_contest_add(fold_contest *self, ck_fold fold, int64_t place, values_run x)
{
    values room;
    if (place == 0) {
        values_load(&self->best, 0, x);
        memset(self->places.integers, 0, (size_t)x.count * sizeof(int64_t));
    } else {
        challenge(self, values_of(&room, x.type, x)->floats, x.count, seeks_least(fold) ? -1 : 1,
                  place, ir_fold_is_arg(fold));
    }
}

void fold_zero_rest(const view *list, int64_t count)
{
    const int64_t size = (int64_t)ck_type_size(list->type);
    if (list->strides[0] == 1 && count < list->shape[0])
        memset(cpu_pointer(list->address) + count * size, 0,
               (size_t)((list->shape[0] - count) * size));
    for (int64_t i = count; list->strides[0] != 1 && i < list->shape[0]; i++)
        fold_store(list, i * list->strides[0], (fold_value){0});
}

void fold_store_count(const view *result, int64_t count)
{
    fold_store(result, 0, (fold_value){.whole = count});
}

void fold_copy(const view *to, int64_t place, const view *from, int64_t index)
{
    const int64_t size = (int64_t)ck_type_size(to->type);
    memcpy(cpu_pointer(to->address) + place * to->strides[0] * size,
           cpu_pointer(from->address) + index * from->strides[0] * size, (size_t)size);
}
