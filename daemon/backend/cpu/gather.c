/* Gather and pad, which move elements without looking at them. */
#include "daemon/backend/cpu/ops.h"
#include "daemon/backend/loops.h"
#include "proto/number.h"

#include <sys/param.h>

#define ELEMENT_COST 4 /* in multiply-adds */

typedef struct move_job {
    const step *work;
    size_t element_bytes;
    loops nest;
    loops_source sources[CK_MAX_RANK];
    uint64_t filling; /* an element, for places that have no source */
    /* Where element `i` of a row comes from, and how many of the next `most` follow it in x. */
    const char *(*find)(const struct move_job *job, const uint64_t *row, int64_t i, int64_t *most);
} move_job;

static uint64_t along_row(const move_job *job, const uint64_t *row, uint32_t tensor, int64_t i)
{
    return row[tensor] + (uint64_t)(i * job->nest.axes[0].strides[tensor]);
}

static bool moves_along_row(const move_job *job, uint32_t tensor)
{
    return job->nest.axes[0].strides[tensor] != 0;
}

static const char *find_gathered(const move_job *job, const uint64_t *row, int64_t i, int64_t *most)
{
    const ck_type type = job->work->operands[1].parts->type;
    const loops_source *source = job->sources;
    int64_t index =
        number_load_integer(cpu_pointer(along_row(job, row, LOOPS_INDICES, i)), type, 0);
    index += index < 0 && type != CK_U64 ? source->length : 0;
    if (moves_along_row(job, LOOPS_INDICES) ||
        !loops_is_dense(&job->nest, LOOPS_X, job->element_bytes))
        *most = 1;
    if (index >= 0 && index < source->length)
        return cpu_pointer(along_row(job, row, LOOPS_X, i)) + index * source->stride;
    cpu_fault(job->work);
    return NULL;
}

/* For an index outside the axis. */
static int64_t folded(int64_t index, int64_t length, ck_pad_mode mode)
{
    if (mode == CK_PAD_EDGE || length == 1)
        return index < 0 ? 0 : length - 1;
    const int64_t period = mode == CK_PAD_WRAP ? length : 2 * length - 2;
    const int64_t phase = (index % period + period) % period;
    return phase < length ? phase : period - phase;
}

static const char *find_padded(const move_job *job, const uint64_t *row, int64_t i, int64_t *most)
{
    const ck_pad_mode mode = (ck_pad_mode)job->work->op->with.pad.mode;
    uint64_t address = along_row(job, row, LOOPS_X, i);
    int64_t stride = job->nest.axes[0].strides[LOOPS_X];
    for (uint32_t tensor = LOOPS_FIRST_PADDED; tensor < job->nest.tensors; tensor++) {
        const loops_source *source = &job->sources[tensor - LOOPS_FIRST_PADDED];
        const int64_t index = (int64_t)along_row(job, row, tensor, i);
        const bool is_inside = index >= 0 && index < source->length;
        if (!is_inside && mode == CK_PAD_CONSTANT)
            return NULL;
        if (moves_along_row(job, tensor)) {
            *most = is_inside ? MIN(*most, source->length - index) : 1;
            stride = source->stride;
        }
        address +=
            (uint64_t)((is_inside ? index : folded(index, source->length, mode)) * source->stride);
    }
    if (stride != (int64_t)job->element_bytes)
        *most = 1;
    return cpu_pointer(address);
}

static void move_share(void *context, share part)
{
    const move_job *job = context;
    const int64_t row_length = job->nest.axes[0].length;
    const bool is_dense = loops_is_dense(&job->nest, LOOPS_RESULT, job->element_bytes);
    for (int64_t first = (int64_t)part.first, length; first < (int64_t)part.end; first += length) {
        uint64_t row[LOOPS_MAX_TENSORS];
        loops_locate(&job->nest, first, row);
        length = MIN((int64_t)part.end - first, row_length - first % row_length);
        for (int64_t i = 0, count; i < length; i += count) {
            count = is_dense ? length - i : 1;
            const void *from = job->find(job, row, i, &count);
            count = from ? count : 1;
            memcpy(cpu_pointer(along_row(job, row, LOOPS_RESULT, i)), from ? from : &job->filling,
                   (size_t)count * job->element_bytes);
        }
    }
}

ck_status cpu_gather_or_pad(const step *work, ck_error *err)
{
    (void)err;
    const view *result = work->result.parts;
    if (view_is_empty(result))
        return CK_OK;
    move_job job = {work, ck_type_size(result->type)};
    if (work->op->kind == CK_OP_GATHER) {
        job.find = find_gathered;
        job.sources[0] = loops_of_gather(&job.nest, work, 0);
    } else {
        job.find = find_padded;
        number_store(&job.filling, result->type, 0, work->op->with.pad.value);
        loops_of_pad(&job.nest, work, 0, job.sources);
    }
    spread_loop(move_share, &job, (uint64_t)loops_elements(&job.nest), ELEMENT_COST);
    return CK_OK;
}
