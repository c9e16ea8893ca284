#include "daemon/backend/hip/ops/order.h"

#include "proto/error.h"
#include "proto/number.h"

#include <xxhash.h>

kernel_spec order_spec(spec_kind kind, int key_bytes, int threads, int items, int resident)
{
    return (kernel_spec){
        .kind = (int)kind,
        .threads = threads,
        .tile.resident = resident,
        .detail = {[ORDER_WORD_BYTES] = key_bytes == 8 ? 8 : 4, [ORDER_ITEMS] = items}};
}

void order_name(const char *stem, const kernel_spec *spec, FILE *out)
{
    fprintf(out, "%s_k%d_%dx%d", stem, spec->detail[ORDER_WORD_BYTES] * 8, spec->threads,
            spec->detail[ORDER_ITEMS]);
}

void order_configure(const kernel_spec *spec, FILE *out)
{
    fprintf(out, "    using word = arch::u%d;\n", spec->detail[ORDER_WORD_BYTES] * 8);
    source_constant(out, "threads", spec->threads);
    source_constant(out, "items", spec->detail[ORDER_ITEMS]);
    source_constant(out, "lds_bytes", spec->lds_bytes);
}

/* The bits of infinity, or of the largest number where there is none. */
static uint64_t largest_magnitude(ck_type type)
{
    switch (type) {
    case CK_F64:
        return 0x7ff0000000000000;
    case CK_F32:
        return 0x7f800000;
    case CK_BF16:
        return 0x7f80;
    case CK_F16:
        return 0x7c00;
    case CK_E5M2:
        return 0x7c;
    case CK_E4M3:
        return 0x7e;
    default:
        return 0x7f;
    }
}

abi_key_format order_format(ck_type type, ck_key_order order)
{
    const unsigned bits = (unsigned)ck_type_bits(type);
    const uint64_t all = UINT64_MAX >> (64 - bits), sign = all / 2 + 1;
    abi_key_format format = {.flip = order.descending ? all : 0, .bits = bits};
    if (number_is_float(type)) {
        format.sign = sign;
        format.largest = largest_magnitude(type);
        const bool is_fnuz = type == CK_E4M3_FNUZ || type == CK_E5M2_FNUZ;
        format.odd_nan = is_fnuz ? sign : all;
        format.nan = order.descending && !order.nan_is_largest ? 0 : all;
        format.bias = is_fnuz && format.nan ? -1 : 0;
    } else if (!number_is_unsigned(type)) {
        format.flip ^= sign;
    }
    return format;
}

int64_t order_length(const view *tensor, int64_t axis)
{
    return tensor->rank ? tensor->shape[axis] : 1;
}

int64_t order_row_count(const view *tensor, int64_t axis)
{
    int64_t count = 1;
    for (uint32_t i = 0; i < tensor->rank; i++)
        count *= i == axis ? 1 : tensor->shape[i];
    return count;
}

/* False unless the other axes step evenly from one row to the next. */
static bool as_rows(const view *tensor, int64_t axis, abi_lists *out)
{
    *out = (abi_lists){tensor->address, 0, (int)ck_type_size(tensor->type)};
    if (view_is_empty(tensor))
        return true;
    int64_t rows = 1;
    for (uint32_t i = tensor->rank; i-- > 0;) {
        if (tensor->shape[i] == 1)
            continue;
        if (i != axis && rows == 1)
            out->stride = tensor->strides[i];
        if (tensor->strides[i] != (i == axis ? 1 : rows * out->stride))
            return false;
        rows *= i == axis ? 1 : tensor->shape[i];
    }
    return true;
}

/* The view of `rows` that has a tensor's shape. */
static view shaped(abi_lists rows, const view *like, int64_t axis)
{
    view made = *like;
    made.address = rows.address;
    made.residence = RESIDES_DEVICE;
    for (uint32_t i = made.rank; i-- > 0;) {
        made.strides[i] = i == axis ? 1 : rows.stride;
        rows.stride *= i == axis ? 1 : made.shape[i];
    }
    return made;
}

ck_status order_scratch(stage *on, int64_t rows, int64_t length, int bytes, abi_lists *out,
                        ck_error *err)
{
    uint64_t address = 0;
    CK_TRY(stage_scratch(on, (uint64_t)rows * (uint64_t)length * (uint64_t)bytes, &address, err));
    *out = (abi_lists){address, length, bytes};
    return CK_OK;
}

ck_status order_output(stage *on, const view *tensor, int64_t axis, abi_lists *out, ck_error *err)
{
    *out = (abi_lists){0};
    if (!tensor || as_rows(tensor, axis, out))
        return CK_OK;
    return order_scratch(on, order_row_count(tensor, axis), order_length(tensor, axis), out->bytes,
                         out, err);
}

ck_status order_input(stage *on, const view *tensor, int64_t axis, abi_lists *out, ck_error *err)
{
    CK_TRY(order_output(on, tensor, axis, out, err));
    if (!tensor || out->address == tensor->address)
        return CK_OK;
    const view packed = shaped(*out, tensor, axis);
    return stage_copy(on, tensor, &packed, err);
}

ck_status order_deliver(stage *on, abi_lists written, const view *tensor, int64_t axis,
                        ck_error *err)
{
    if (!tensor || written.address == tensor->address)
        return CK_OK;
    const view packed = shaped(written, tensor, axis);
    return stage_copy(on, &packed, tensor, err);
}

view order_trial_rows(trial *data, int bytes, int64_t rows, int64_t length)
{
    const view made =
        trial_tensor(data, bytes == 8 ? CK_I64 : CK_I32, 2, (int64_t[]){rows, length}, NULL);
    char *values = trial_values(data, &made);
    for (int64_t i = 0; i < rows * length && data->used <= TRIAL_BYTES; i++) {
        const int64_t drawn = i % (length / 3 + 1);
        const uint64_t bits =
            XXH3_64bits_withSeed(&drawn, sizeof drawn, data->used + (uint64_t)(i / length));
        memcpy(values + i * bytes, &bits, (size_t)bytes);
    }
    return made;
}

view order_trial_sorted(trial *data, int bytes, int64_t rows, int64_t length)
{
    const view made = order_trial_rows(data, bytes, rows, length);
    for (int64_t i = 0; i < rows * length && data->used <= TRIAL_BYTES; i++) {
        const int64_t key = (i % length + i / length) * 64 / length - 32;
        number_store(trial_values(data, &made), made.type, (size_t)i, (double)key);
    }
    return made;
}
