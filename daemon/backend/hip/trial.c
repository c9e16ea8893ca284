#include "daemon/backend/hip/trial.h"

#include "daemon/backend/cpu/cpu.h"
#include "daemon/fail.h"
#include "proto/ir/tensor.h"
#include "proto/number.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

uint64_t trial_fill(trial *data, ck_type type, size_t count)
{
    const uint64_t start = data->used;
    const bool has_no_sign = number_is_unsigned(type) || type == CK_BOOL;
    data->used += roundup(count * ck_type_bits(type) / 8, 256);
    for (size_t i = 0; i < count && data->used <= TRIAL_BYTES; i++) {
        const double drawn = (double)(XXH3_64bits_withSeed(&i, sizeof i, start) % 5) - 2;
        number_store(data->image + start, type, i, has_no_sign ? fabs(drawn) : drawn);
    }
    return start;
}

view trial_tensor(trial *data, ck_type type, uint32_t rank, const int64_t *shape,
                  const uint8_t *order)
{
    view made = {.type = type, .rank = rank};
    int64_t count = 1;
    for (uint32_t i = rank; i-- > 0;) {
        const uint32_t axis = order ? order[i] : i;
        made.shape[axis] = shape[axis];
        made.strides[axis] = count;
        count *= shape[axis];
    }
    made.address = data->scratch + trial_fill(data, type, (size_t)count);
    return made;
}

ck_status trial_upload(const trial *data, uint64_t needed, ck_error *err)
{
    if (needed > TRIAL_BYTES)
        return ck_fail(err, CK_ERR_LIMIT, "its check needs more than %u bytes", TRIAL_BYTES);
    queue *launches = data->stage->queue;
    CK_TRY(launches->gpu->vendor.driver->upload(launches->stream, data->scratch, data->image,
                                                data->used, err));
    return queue_drain(launches, err);
}

ck_status trial_download(const trial *data, uint8_t **found, ck_error *err)
{
    queue *launches = data->stage->queue;
    *found = malloc(data->used);
    if (!*found)
        return fail_no_host_memory(err);
    CK_TRY(queue_flush(launches, err));
    CK_TRY(launches->gpu->vendor.driver->download(launches->stream, *found, data->scratch,
                                                  data->used, err));
    return queue_drain(launches, err);
}

static ck_status compute(const trial *data, const step *work, ck_error *err)
{
    view views[STEP_TENSORS];
    step here = *work;
    uint64_t ignored = 0;
    here.faults = &(completion){(uintptr_t)&ignored, 1};
    for (unsigned i = 0; i < STEP_TENSORS; i++) {
        operand *tensor = step_tensor(&here, i);
        if (!tensor->count)
            continue;
        views[i] = *tensor->parts;
        views[i].address = (uintptr_t)trial_values(data, tensor->parts);
        tensor->parts = &views[i];
    }
    return cpu_compute(&here, err);
}

/* Once a result has matched, the host's image takes its bytes, so that all the rest can be compared
 * exactly. */
static ck_status match(const trial *data, const uint8_t *found, const view *result,
                       double tolerance, ck_error *err)
{
    const size_t size = ck_type_size(result->type);
    uint8_t *wanted = trial_values(data, result);
    const uint8_t *got = found + (wanted - data->image);
    const uint64_t count = tensor_elements(result->rank, result->shape);
    for (uint64_t element = 0; element < count; element++) {
        size_t at = 0;
        for (uint64_t axis = result->rank, rest = element; axis-- > 0;
             rest /= (uint64_t)result->shape[axis])
            at += rest % (uint64_t)result->shape[axis] * (uint64_t)result->strides[axis];
        const double is = number_load(got, result->type, at),
                     want = number_load(wanted, result->type, at);
        if (is != want && !(isnan(is) && isnan(want)) &&
            !(fabs(is - want) <= tolerance * fmax(1, fabs(want))))
            return ck_fail(err, CK_ERR_DEVICE,
                           "its result does not match the cpu's: element %zu is %g, not %g", at, is,
                           want);
        memcpy(wanted + at * size, got + at * size, size);
    }
    return CK_OK;
}

ck_status trial_compare(trial *data, const step *work,
                        ck_status (*run)(stage *on, const step *work, ck_error *err),
                        double tolerance, ck_error *err)
{
    step faulting = *work;
    faulting.faults = &(completion){data->scratch + trial_fill(data, CK_U8, sizeof(uint64_t)), 1};
    data->was_asked = false;
    data->lent = 0;
    data->stage->block = (stage_block){0};
    CK_TRY(trial_upload(data, data->used, err));
    CK_TRY(run(data->stage, &faulting, err));
    if (!data->was_asked)
        return ck_fail(err, CK_ERR_DEVICE, "its check ran another kernel");
    CK_TRY(compute(data, work, err));

    uint8_t *found = NULL;
    ck_status status = trial_download(data, &found, err);
    for (unsigned i = 0; status == CK_OK && i < CK_MAX_RESULTS && work->results[i].count; i++)
        status = match(data, found, work->results[i].parts, tolerance, err);
    if (status == CK_OK && memcmp(found, data->image, data->used) != 0)
        status = ck_fail(err, CK_ERR_DEVICE, "it wrote outside its results");
    free(found);
    return status;
}
